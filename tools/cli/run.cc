#include <cerrno>
#include <filesystem>
#include <fstream>
#include <iostream>
#include <optional>
#include <string>

#include "absl/status/status_macros.h"
#include "regraft/serialization/requests/request_parser.h"
#include "regraft/serialization/requests/request_stream.h"
#include "regraft/serialization/requests/value_json.h"
#include "regraft/tools/cli/commands.h"
#include "regraft/tools/cli/load.h"

namespace regraft::cli {
namespace {

absl::Status AnswerAll(const Model& model, RequestStream& requests, std::ostream& output) {
  RequestParser parser(model.module().program());
  while (true) {
    ABSL_ASSIGN_OR_RETURN(const std::optional<std::string> text, requests.Next());
    if (!text) return absl::OkStatus();
    ABSL_ASSIGN_OR_RETURN(const Arguments arguments, parser.Parse(*text));
    ABSL_ASSIGN_OR_RETURN(const Value answer, model.Run(arguments));
    ABSL_ASSIGN_OR_RETURN(const std::string json, ToJson(answer));
    if (!(output << json << '\n' << std::flush)) {
      return absl::ErrnoToStatus(errno, "cannot write the answer");
    }
  }
}

// Opening the output empties it.
absl::Status CheckOutputIsNoInput(const LoadFlags& load, const RunFlags& flags) {
  for (const std::string& input :
       {load.model, load.weights, flags.input == "-" ? "/dev/stdin" : flags.input}) {
    std::error_code missing;
    if (std::filesystem::is_regular_file(input, missing) &&
        std::filesystem::equivalent(input, flags.output, missing)) {
      return absl::InvalidArgumentError("--output would overwrite " + input +
                                        "; choose another file");
    }
  }
  return absl::OkStatus();
}

}  // namespace

absl::Status Run(const LoadFlags& load, const RunFlags& flags) {
  ABSL_ASSIGN_OR_RETURN(const Model model, Load(load));
  std::ifstream input;
  if (flags.input != "-") {
    input.open(flags.input, std::ios::binary);
    if (input) input.peek();  // A directory opens, but cannot be read.
    if (input.fail()) return absl::ErrnoToStatus(errno, "cannot read " + flags.input);
  }
  std::ofstream output;
  if (flags.output != "-") {
    ABSL_RETURN_IF_ERROR(CheckOutputIsNoInput(load, flags));
    output.open(flags.output, std::ios::binary);
    if (!output) return absl::ErrnoToStatus(errno, "cannot write " + flags.output);
  }
  RequestStream requests(input.is_open() ? input : std::cin);
  ABSL_RETURN_IF_ERROR(AnswerAll(model, requests, output.is_open() ? output : std::cout))
          .SetPrepend()
      << (input.is_open() ? flags.input + ", " : "") << "line " << requests.line() << ": ";
  return absl::OkStatus();
}

}  // namespace regraft::cli
