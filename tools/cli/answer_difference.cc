#include "regraft/tools/cli/answer_difference.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <string>

#include <optional>
#include "absl/status/status_macros.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "regraft/serialization/json/json_reader.h"

namespace regraft::cli {
namespace {

// A float is written with a point or an exponent or, if it is not finite, as a string.
std::optional<double> AsFloat(const Json& json) {
  if (json.is_array() || json.is_object()) return std::nullopt;
  const std::string text = json.is_string() ? std::string(json.String()) : json.Text();
  double number = 0;
  if (!absl::SimpleAtod(text, &number)) return std::nullopt;
  const bool is_float =
      json.is_string() ? !std::isfinite(number) : text.find_first_of(".eE") != std::string::npos;
  return is_float ? std::optional(number) : std::nullopt;
}

void Add(double actual, double expected, AnswerDifference& largest) {
  if (actual == expected || (std::isnan(actual) && std::isnan(expected))) return;
  const bool finite = std::isfinite(actual) && std::isfinite(expected);
  const double gap = finite ? std::abs(actual - expected) : std::numeric_limits<double>::infinity();
  largest.absolute = std::max(largest.absolute, gap);
  largest.relative = std::max(largest.relative, finite ? gap / (1 + std::abs(expected)) : gap);
}

absl::Status Compare(const Json& actual, const Json& expected, const std::string& place,
                     AnswerDifference& largest) {
  if (actual.is_object() && expected.is_object() &&
      actual.Fields().size() == expected.Fields().size()) {
    const std::vector<Json::Field> got = actual.Fields();
    auto next = got.begin();
    for (const auto& [key, item] : expected.Fields()) {
      const Json own = next->first == key ? next->second : actual[key];  // The second is a search.
      ++next;
      ABSL_RETURN_IF_ERROR(Compare(own, item, absl::StrCat(place, ".", key), largest));
    }
    return absl::OkStatus();
  }
  if (actual.is_array() && expected.is_array()) {
    const std::vector<Json> got = actual.Items();
    const std::vector<Json> wanted = expected.Items();
    for (size_t i = 0; got.size() == wanted.size() && i < got.size(); ++i) {
      ABSL_RETURN_IF_ERROR(Compare(got[i], wanted[i], absl::StrCat(place, "[", i, "]"), largest));
    }
    if (got.size() == wanted.size()) return absl::OkStatus();
  }
  if (const auto got = AsFloat(actual), wanted = AsFloat(expected); got && wanted) {
    Add(*got, *wanted, largest);
    return absl::OkStatus();
  }
  if (actual.Text() == expected.Text()) return absl::OkStatus();
  const auto is_atom = [](const Json& json) {
    return !json.is_array() && !json.is_object() && !json.is_string();
  };
  if (is_atom(actual) && is_atom(expected)) {
    ++largest.other;
    return absl::OkStatus();
  }
  constexpr size_t kShown = 60;
  return absl::FailedPreconditionError(absl::StrCat(place, " is ", actual.Text().substr(0, kShown),
                                                    ", but should be ",
                                                    expected.Text().substr(0, kShown)));
}

}  // namespace

absl::StatusOr<AnswerDifference> CompareAnswers(std::string_view actual,
                                                std::string_view expected) {
  ABSL_ASSIGN_OR_RETURN(const JsonDocument got, JsonDocument::Parse(actual));
  ABSL_ASSIGN_OR_RETURN(const JsonDocument wanted, JsonDocument::Parse(expected),
                        _.SetPrepend() << "the stored answer is ");
  AnswerDifference largest;
  ABSL_RETURN_IF_ERROR(Compare(got.root(), wanted.root(), "the answer", largest));
  return largest;
}

}  // namespace regraft::cli
