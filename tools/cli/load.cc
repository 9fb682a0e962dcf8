#include "regraft/tools/cli/load.h"

#include <iostream>

#include "ATen/Parallel.h"
#include "absl/status/status_macros.h"

namespace regraft::cli {

absl::StatusOr<Model> Load(const LoadFlags& flags) {
  if (flags.device != "cpu") {
    return absl::UnimplementedError("this build has no back end for the device '" + flags.device +
                                    "'; use --device cpu");
  }
  if (flags.threads > 0) at::set_num_threads(flags.threads);
  const LoadOptions options{
      .weights_path = flags.weights,
      .tables = flags.tables == "resident" ? TableStorage::kResident : TableStorage::kMapped,
      .bad_ids = flags.bad_ids == "skip"   ? BadIdPolicy::kSkip
                 : flags.bad_ids == "row0" ? BadIdPolicy::kRowZero
                                           : BadIdPolicy::kError,
      .disabled_passes = flags.disabled_passes};
  ABSL_ASSIGN_OR_RETURN(Model model, Model::Load(flags.model, options));
  for (const std::string& warning : model.report().warnings) {
    std::cerr << "regraft: warning: " << warning << '\n';
  }
  return model;
}

}  // namespace regraft::cli
