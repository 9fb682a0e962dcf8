#include <algorithm>
#include <cerrno>
#include <fstream>
#include <iostream>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "regraft/serialization/json/json_writer.h"
#include "regraft/serialization/requests/request_id.h"
#include "regraft/serialization/requests/value_json.h"
#include "regraft/swap/request_fault.h"
#include "regraft/tools/cli/commands.h"
#include "regraft/tools/cli/flag_names.h"
#include "regraft/tools/cli/input_file.h"
#include "regraft/tools/cli/load.h"
#include "regraft/tools/cli/overwriting.h"

namespace regraft::cli {
namespace {

// Makes the line of output for each request.
class Answerer {
 public:
  Answerer(const Model& model, const RunFlags& flags)
      : model_(model), flags_(flags), parser_(model.module().program()) {}

  absl::StatusOr<std::string> Answer(std::string_view request, size_t line) {
    absl::StatusOr<std::string> answer = Score(request);
    const bool is_reported = flags_.keep_going && swap::IsRequestsFault(answer.status());
    if (!is_reported && (!answer.ok() || !flags_.id)) return answer;
    failures_ += is_reported;
    JsonWriter json;
    json.Object([&] {
      if (flags_.id) json.Key("id").Raw(request::FindId(request, *flags_.id).value_or("null"));
      if (answer.ok()) return json.Key("result").Raw(*answer);
      json.Key("error").Write(WithFlagNames(answer.status().message()));
      json.Key("line").Write(line);
    });
    return std::move(json).Finish();
  }

  int64_t failures() const { return failures_; }

 private:
  absl::StatusOr<std::string> Score(std::string_view request) {
    ABSL_ASSIGN_OR_RETURN(Arguments arguments, parser_.Parse(request));
    if (flags_.id &&
        std::ranges::count(model_.signature().inputs, *flags_.id, &Signature::Port::name) == 0) {
      std::erase_if(arguments.named, [&](const auto& entry) { return entry.first == *flags_.id; });
    }
    ABSL_ASSIGN_OR_RETURN(const Value answer, model_.Run(arguments));
    return ToJson(answer);
  }

  const Model& model_;
  const RunFlags& flags_;
  RequestParser parser_;
  int64_t failures_ = 0;
};

}  // namespace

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
    ABSL_RETURN_IF_ERROR(CheckOverwritesNone("--output", flags.output, load.deltas));
    output.open(flags.output, std::ios::binary);
    if (!output) return absl::ErrnoToStatus(errno, "cannot write " + flags.output);
  }
  std::ostream& answers = output.is_open() ? output : std::cout;
  Answerer answerer(model, flags);
  const auto answer = [&](std::string_view request, size_t line) -> absl::Status {
    ABSL_ASSIGN_OR_RETURN(const std::string json, answerer.Answer(request, line));
    if (answers << json << '\n' << std::flush) return absl::OkStatus();
    return absl::ErrnoToStatus(errno, "cannot write the answer");
  };
  // A request that was cut short would otherwise swallow the good ones after it.
  ABSL_RETURN_IF_ERROR(input.ForEachText(
      flags.keep_going ? RequestStream::Lines::kOne : RequestStream::Lines::kSeveral, answer));
  if (answerer.failures() == 0) return absl::OkStatus();
  return absl::InvalidArgumentError(
      absl::StrCat(answerer.failures(), " of the requests failed; their lines have the errors"));
}

}  // namespace regraft::cli
