#include <algorithm>
#include <iostream>
#include <string>

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "regraft/serialization/files/mapped_file.h"
#include "regraft/serialization/model_file/reader.h"
#include "regraft/serialization/requests/request_parser.h"
#include "regraft/serialization/requests/value_json.h"
#include "regraft/tools/cli/answer_difference.h"
#include "regraft/tools/cli/commands.h"
#include "regraft/tools/cli/load.h"

namespace regraft::cli {
namespace {

constexpr double kDefaultTolerance = 1e-4;

// Says what was checked.
absl::StatusOr<std::string> CheckBytes(const std::string& path) {
  ABSL_ASSIGN_OR_RETURN(const SharedBytes file, MapFile(path));
  if (!model_file::HasMagic(file.bytes)) {
    return "not checked; only a .regraft file's are, so convert the export";
  }
  ABSL_ASSIGN_OR_RETURN(const model_file::Contents contents, model_file::Read(file));
  ABSL_RETURN_IF_ERROR(model_file::VerifyChecksums(contents));
  return absl::StrCat("ok, for the header and ", contents.header.tensors.size(), " tensors");
}

absl::StatusOr<AnswerDifference> Replay(const Model& model, const StoredRequest& stored) {
  ABSL_ASSIGN_OR_RETURN(const Arguments arguments,
                        RequestParser(model.module().program()).Parse(stored.request));
  ABSL_ASSIGN_OR_RETURN(const Value answer, model.Run(arguments));
  ABSL_ASSIGN_OR_RETURN(const std::string json, ToJson(answer));
  return CompareAnswers(json, stored.answer);
}

absl::Status ReplayAll(const Model& model, const VerifyFlags& flags) {
  const std::vector<StoredRequest>& requests = model.stored_requests();
  if (requests.empty()) {
    std::cout << "Requests: none are stored; regraft.export stores some\n";
    return absl::OkStatus();
  }
  AnswerDifference largest;
  for (size_t i = 0; i < requests.size(); ++i) {
    ABSL_ASSIGN_OR_RETURN(const AnswerDifference difference, Replay(model, requests[i]),
                          _.SetPrepend() << "stored request " << i + 1 << ": ");
    largest = {std::max(largest.absolute, difference.absolute),
               std::max(largest.relative, difference.relative), largest.other + difference.other};
  }
  const bool requantized = model.report().requantized;
  std::cout << absl::StreamFormat("Requests: %d replayed; largest difference %.3g%s\n",
                                  requests.size(), largest.absolute,
                                  requantized ? ", with tables quantized since the export" : "");
  if (largest.other > 0) {
    const std::string count =
        absl::StrCat(largest.other, " of the answers' integers or bools differ");
    if (!requantized || flags.tolerance)
      return absl::FailedPreconditionError(count + "; do not serve this file");
    std::cout << count << '\n';
  }
  // What quantizing may cost is for the user to say, but no finite answer may have been lost.
  const double tolerance = flags.tolerance.value_or(requantized ? std::numeric_limits<double>::max()
                                                                : kDefaultTolerance);
  if (largest.relative <= tolerance) return absl::OkStatus();
  return absl::FailedPreconditionError(absl::StrFormat(
      "an answer is off by %.3g times 1 + abs(expected), which is beyond the tolerance; do not "
      "serve this file, or set --tolerance if that is expected",
      largest.relative));
}

}  // namespace

absl::Status Verify(const LoadFlags& load, const VerifyFlags& flags) {
  // First, since a damaged weight can also fail the load, with a less useful message.
  ABSL_ASSIGN_OR_RETURN(const std::string checksums, CheckBytes(load.model),
                        _.SetPrepend() << load.model << ": ");
  ABSL_ASSIGN_OR_RETURN(const Model model, Load(load));
  std::cout << "Checksums: " << checksums << "\nLoading: ok\n";
  return ReplayAll(model, flags);
}

}  // namespace regraft::cli
