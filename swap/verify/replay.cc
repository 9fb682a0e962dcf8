#include "regraft/swap/verify/replay.h"

#include <algorithm>
#include <limits>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/status_macros.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "regraft/serialization/requests/request_parser.h"
#include "regraft/serialization/requests/value_json.h"
#include "regraft/swap/modules/tables.h"
#include "regraft/swap/verify/answer_difference.h"

namespace regraft::swap {
namespace {

constexpr double kTolerance = 1e-4;

// Eager rounds the pooled rows of half-precision tables, and Regraft does not. The first multiplies
// what the export measured that to cost. Without that, the second multiplies the format's epsilon,
// with room for the layers that follow to enlarge the error.
constexpr double kPoolingErrors = 3;
constexpr double kEpsilons = 8;

// Where rounding or quantizing reorders close scores. A few stored rows make a noisy sample, and
// wrong ids share next to nothing.
constexpr double kRoughOverlap = 0.5;

constexpr std::string_view kMayBeRetrained =
    "the tables that LoadOptions::weights_path gave may not be those of the export: check that it "
    "is the right file, and if they were retrained since, export again or give "
    "LoadOptions::retrained with LoadOptions::weights_path";

// How near the answers must be.
struct Bounds {
  double tolerance = kTolerance;
  std::optional<double> min_overlap;  // Without it, each id must be in its place.
  std::string reason;                 // For a tolerance that was widened.
};

double PooledEpsilon(const Model& model) {
  double epsilon = 0;
  for (const TableRef& ref : ListTables(model.module())) {
    const RowFormat format = ref.config.table.format();
    // FBGEMM pools the tables that TorchRec quantized in float32.
    if (!ref.pooled || ref.config.table.takes_pruned_ids()) continue;
    if (format == RowFormat::kFp16) epsilon = std::max(epsilon, 0x1p-10);
    if (format == RowFormat::kBf16) epsilon = std::max(epsilon, 0x1p-7);
  }
  return epsilon;
}

Precision DensePrecision(const Model& model) { return model.module().options().dense.precision; }

Bounds DefaultBounds(const Model& model) {
  // What quantizing may cost is for the user to say, but no finite answer may have been lost.
  if (model.report().requantized || DensePrecision(model) != Precision::kFloat32)
    return {std::numeric_limits<double>::max(), kRoughOverlap};
  const std::optional<double> measured = model.findings().pooling_error;
  const double extra = measured ? kPoolingErrors * *measured : kEpsilons * PooledEpsilon(model);
  if (!measured && extra == 0) return {};  // An answer of ids alone measures as 0.
  return {kTolerance + extra, kRoughOverlap,
          absl::StrCat(
              "eager PyTorch rounds the pooled rows of half-precision tables",
              measured ? absl::StrFormat(", which moved its answers by %.3g", *measured) : "")};
}

absl::StatusOr<AnswerDifference> ReplayOne(const Model& model, const StoredRequest& stored) {
  ABSL_ASSIGN_OR_RETURN(const Arguments arguments,
                        RequestParser(model.module().program()).Parse(stored.request));
  ABSL_ASSIGN_OR_RETURN(const Value answer, model.Run(arguments));
  ABSL_ASSIGN_OR_RETURN(const std::string json, ToJson(answer));
  if (!model.report().answers_outdated) return CompareAnswers(json, stored.answer);
  for (const std::string_view lost : {"NaN\"", "Infinity\""}) {
    if (!absl::StrContains(json, lost) || absl::StrContains(stored.answer, lost)) continue;
    return absl::FailedPreconditionError(
        "the answer has a float that is not finite, which the exported weights did not give; do "
        "not serve this file, and check the weights that have changed since");
  }
  return AnswerDifference();
}

absl::Status Judge(const AnswerDifference& difference, const Bounds& bounds) {
  if (difference.relative > bounds.tolerance) {
    return absl::FailedPreconditionError(absl::StrFormat(
        "an answer is off by %.3g times 1 + abs(expected), which is beyond the tolerance; do not "
        "serve this file, or set VerifyOptions::tolerance if that is expected",
        difference.relative));
  }
  if (!bounds.min_overlap) {
    if (difference.other == 0) return absl::OkStatus();
    return absl::FailedPreconditionError(
        absl::StrCat(difference.other,
                     " of the answers' integers or bools differ; do not serve this file, or set "
                     "VerifyOptions::min_overlap if scores that nearly tie explain it"));
  }
  for (const auto& [place, overlap] : difference.overlaps) {
    if (overlap.share() >= *bounds.min_overlap) continue;
    return absl::FailedPreconditionError(absl::StrFormat(
        "the integers or bools of %s overlap the stored ones by %.3g, which is below %.3g; do not "
        "serve this file, or set VerifyOptions::min_overlap if that is expected",
        place, overlap.share(), *bounds.min_overlap));
  }
  return absl::OkStatus();
}

absl::StatusOr<std::optional<double>> ReplayAll(const Model& model, const VerifyOptions& options,
                                                std::ostream& out) {
  const std::vector<StoredRequest>& requests = model.stored_requests();
  AnswerDifference difference;
  for (size_t i = 0; i < requests.size(); ++i) {
    ABSL_ASSIGN_OR_RETURN(const AnswerDifference own, ReplayOne(model, requests[i]),
                          _.SetPrepend() << "stored request " << i + 1 << ": ");
    difference.Add(own);
  }
  const RegraftReport& report = model.report();
  out << "Requests: " << requests.size() << " replayed; ";
  if (report.answers_outdated) {
    out << "not compared, since the weights were changed and the stored answers are outdated\n";
    return std::nullopt;
  }
  out << absl::StreamFormat("largest difference %.3g", difference.absolute);
  if (report.requantized) {
    out << ", with tables quantized since the export";
    if (report.weights_supplied) out << ", and taken from a file that may be newer than it";
  }
  if (DensePrecision(model) != Precision::kFloat32)
    out << ", with layers in " << (DensePrecision(model) == Precision::kInt8 ? "int8" : "bf16");
  out << '\n';
  for (const auto& [place, overlap] : difference.overlaps) {
    out << absl::StreamFormat("Overlap: %.3g for %s, %d of %d; %d out of place\n", overlap.share(),
                              place, overlap.shared, overlap.total, overlap.misplaced);
  }
  Bounds bounds = DefaultBounds(model);
  if (options.min_overlap) bounds.min_overlap = options.min_overlap;
  if (options.tolerance) {
    bounds.tolerance = *options.tolerance;
  } else if (!bounds.reason.empty()) {
    out << absl::StreamFormat("Tolerance: %.3g, since %s\n", bounds.tolerance, bounds.reason);
  }
  ABSL_RETURN_IF_ERROR(Judge(difference, bounds));
  return difference.absolute;
}

}  // namespace

absl::StatusOr<std::optional<double>> Replay(const Model& model, const VerifyOptions& options,
                                             std::ostream& out) {
  if (model.stored_requests().empty()) {
    out << "Requests: none are stored; regraft.export stores some\n";
    return std::nullopt;
  }
  absl::StatusOr<std::optional<double>> largest = ReplayAll(model, options, out);
  const absl::Status& status = largest.status();
  const RegraftReport& report = model.report();
  if (!absl::IsFailedPrecondition(status) || !report.weights_supplied || report.answers_outdated) {
    return largest;
  }
  return absl::FailedPreconditionError(absl::StrCat(status.message(), "; ", kMayBeRetrained));
}

}  // namespace regraft::swap
