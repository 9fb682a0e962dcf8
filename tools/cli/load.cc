#include "regraft/tools/cli/load.h"

#include <iostream>
#include <utility>

#include "ATen/Parallel.h"
#include "absl/status/status_macros.h"
#include "regraft/swap/model_internals.h"
#include "regraft/swap/settings/load_options.h"
#include "regraft/tools/cli/flag_names.h"

namespace regraft::cli {
namespace {

class RefusingStore final : public RowStore {
 public:
  absl::Status Read(absl::Span<const Rows>) override { return Refusal(); }
  absl::Status Write(std::string_view, int64_t, int64_t, std::string_view) override {
    return Refusal();
  }
  absl::Status Erase(std::string_view, int64_t) override { return Refusal(); }
  absl::Status Retain(std::string_view, std::string_view) override { return Refusal(); }

 private:
  static absl::Status Refusal() {
    return absl::FailedPreconditionError(
        "it was published to a store; name that with LoadOptions::store");
  }
};

Model AfterWarning(Model model) {
  for (const std::string& warning : model.report().warnings) {
    std::cerr << "regraft: warning: " << WithFlagNames(warning) << '\n';
  }
  return model;
}

}  // namespace

std::shared_ptr<RowStore> NoStore() { return std::make_shared<RefusingStore>(); }

absl::StatusOr<Model> Load(const LoadFlags& flags, std::shared_ptr<RowStore> store) {
  if (flags.threads > 0) at::set_num_threads(flags.threads);
  ABSL_ASSIGN_OR_RETURN(const LoadOptions options, swap::ToLoadOptions(flags, std::move(store)));
  ABSL_ASSIGN_OR_RETURN(Model model, Model::Load(flags.model, options));
  return AfterWarning(std::move(model));
}

absl::StatusOr<Model> LoadToLookAt(const LoadFlags& flags,
                                   std::vector<std::string>& missing_weights) {
  ABSL_ASSIGN_OR_RETURN(const LoadOptions options, swap::ToLoadOptions(flags, NoStore()));
  ABSL_ASSIGN_OR_RETURN(
      Model model, swap::ModelInternals::Load(flags.model, options, MapFile, &missing_weights));
  for (const std::string& delta : options.deltas) {
    ABSL_ASSIGN_OR_RETURN(model, model.WithDelta(delta));
  }
  return AfterWarning(std::move(model));
}

}  // namespace regraft::cli
