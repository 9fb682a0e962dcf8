#include <cerrno>
#include <fstream>
#include <iostream>
#include <optional>
#include <string>

#include "absl/status/status_macros.h"
#include "regraft/serialization/requests/value_json.h"
#include "regraft/tools/cli/commands.h"
#include "regraft/tools/cli/input_file.h"
#include "regraft/tools/cli/load.h"
#include "regraft/tools/cli/overwriting.h"

namespace regraft::cli {

absl::Status Run(const LoadFlags& load, const RunFlags& flags) {
  ABSL_ASSIGN_OR_RETURN(const Model model, Load(load));
  InputFile input;
  ABSL_RETURN_IF_ERROR(input.Open(flags.input));
  std::ofstream output;
  if (flags.output != "-") {
    // Opening the output empties it.
    ABSL_RETURN_IF_ERROR(CheckOverwritesNone(
        "--output", flags.output,
        {load.model, load.weights, flags.input == "-" ? "/dev/stdin" : flags.input}));
    output.open(flags.output, std::ios::binary);
    if (!output) return absl::ErrnoToStatus(errno, "cannot write " + flags.output);
  }
  std::ostream& answers = output.is_open() ? output : std::cout;
  return input.ForEach(model.module().program(), [&](const Arguments& request) -> absl::Status {
    ABSL_ASSIGN_OR_RETURN(const Value answer, model.Run(request));
    ABSL_ASSIGN_OR_RETURN(const std::string json, ToJson(answer));
    if (answers << json << '\n' << std::flush) return absl::OkStatus();
    return absl::ErrnoToStatus(errno, "cannot write the answer");
  });
}

}  // namespace regraft::cli
