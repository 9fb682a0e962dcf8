#include <csignal>
#include <iostream>

#include "absl/status/status_macros.h"
#include "regraft/tools/cli/commands.h"
#include "regraft/tools/cli/load.h"
#include "regraft/tools/cli/quantize_flag.h"
#include "regraft/tools/cli/save_messages.h"

namespace regraft::cli {

absl::Status Convert(const LoadFlags& load, const ConvertFlags& flags) {
  if (load.bad_ids != LoadFlags().bad_ids) {
    return absl::InvalidArgumentError(
        "--bad-ids is not stored in the file; give it to the command that runs the model");
  }
  std::signal(SIGXFSZ, SIG_IGN);  // A limit on file sizes then gives a message, not a core dump.
  ABSL_ASSIGN_OR_RETURN(SaveOptions options, ParseQuantizeFlags(flags.quantize));
  options.progress = ProgressPrinter();
  ABSL_ASSIGN_OR_RETURN(const Model model, Load(load));
  ABSL_ASSIGN_OR_RETURN(const SaveReport report, model.Save(flags.output, options));
  std::cout << ToText(report, flags.output);
  return absl::OkStatus();
}

}  // namespace regraft::cli
