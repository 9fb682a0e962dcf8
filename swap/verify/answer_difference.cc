#include "regraft/swap/verify/answer_difference.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/status_macros.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "regraft/serialization/json/json_reader.h"

namespace regraft::swap {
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

bool IsIntegerOrBool(const Json& json) {
  return !json.is_array() && !json.is_object() && !json.is_string() && !json.is_null() &&
         !AsFloat(json);
}

bool IsTensor(const Json& json) {
  if (!json.is_object()) return false;
  const std::optional<Json> dtype = json.Find("dtype");
  const std::optional<Json> shape = json.Find("shape");
  const std::optional<Json> data = json.Find("data");
  return dtype && dtype->is_string() && shape && shape->is_array() && data && data->is_array() &&
         json.Fields().size() == 3;
}

// Nothing unless all the items are integers or bools, and there is one.
std::optional<std::vector<std::string>> AsIds(const std::vector<Json>& items) {
  if (items.empty() || !std::ranges::all_of(items, IsIntegerOrBool)) return std::nullopt;
  std::vector<std::string> ids(items.size());
  std::ranges::transform(items, ids.begin(), &Json::Text);
  return ids;
}

absl::Status Mismatch(const Json& actual, const Json& expected, const std::string& place) {
  constexpr size_t kShown = 60;
  return absl::FailedPreconditionError(absl::StrCat(place, " is ", actual.Text().substr(0, kShown),
                                                    ", but should be ",
                                                    expected.Text().substr(0, kShown)));
}

class Comparison {
 public:
  absl::Status Compare(const Json& actual, const Json& expected, const std::string& place) {
    if (IsTensor(actual) && IsTensor(expected)) return CompareTensors(actual, expected, place);
    if (actual.is_object() && expected.is_object() &&
        actual.Fields().size() == expected.Fields().size()) {
      return CompareFields(actual, expected, place);
    }
    if (actual.is_array() && expected.is_array()) return CompareItems(actual, expected, place);
    if (const auto got = AsFloat(actual), wanted = AsFloat(expected); got && wanted) {
      AddFloat(*got, *wanted);
    } else if (IsIntegerOrBool(actual) && IsIntegerOrBool(expected)) {
      ids_.push_back({place, {actual.Text()}, {expected.Text()}});
    } else if (actual.Text() != expected.Text()) {
      return Mismatch(actual, expected, place);
    }
    return absl::OkStatus();
  }

  // Ids come last, since the scores that show their ties may follow them.
  AnswerDifference Finish() && {
    for (const auto& [place, actual, expected, shape] : ids_) {
      const Overlap overlap = CompareIds(actual, expected, shape, scores_[shape]);
      difference_.other += overlap.misplaced;
      difference_.overlaps[place].Add(overlap);
    }
    return std::move(difference_);
  }

 private:
  using Shape = std::vector<int64_t>;

  struct Ids {
    std::string place;
    std::vector<std::string> actual;
    std::vector<std::string> expected;
    Shape shape;  // Empty for what is no tensor.
  };

  absl::Status CompareTensors(const Json& actual, const Json& expected, const std::string& place) {
    for (const char* key : {"dtype", "shape"}) {
      if (actual[key].Text() == expected[key].Text()) continue;
      return Mismatch(actual[key], expected[key], absl::StrCat(place, ".", key));
    }
    const size_t earlier_ids = ids_.size();
    ABSL_RETURN_IF_ERROR(CompareItems(actual["data"], expected["data"], place + ".data"));
    const Shape shape = actual["shape"].Ints();
    if (ids_.size() > earlier_ids) {
      ids_.back().place = place;
      ids_.back().shape = shape;
    } else {
      std::vector<double>& scores = scores_[shape].emplace_back();
      for (const Json& item : expected["data"].Items()) scores.push_back(AsFloat(item).value_or(0));
    }
    return absl::OkStatus();
  }

  absl::Status CompareFields(const Json& actual, const Json& expected, const std::string& place) {
    const std::vector<Json::Field> got = actual.Fields();
    auto next = got.begin();
    for (const auto& [key, item] : expected.Fields()) {
      const Json own = next->first == key ? next->second : actual[key];  // The second is a search.
      ++next;
      ABSL_RETURN_IF_ERROR(Compare(own, item, absl::StrCat(place, ".", key)));
    }
    return absl::OkStatus();
  }

  absl::Status CompareItems(const Json& actual, const Json& expected, const std::string& place) {
    const std::vector<Json> got = actual.Items();
    const std::vector<Json> wanted = expected.Items();
    if (got.size() != wanted.size()) return Mismatch(actual, expected, place);
    if (auto got_ids = AsIds(got), wanted_ids = AsIds(wanted); got_ids && wanted_ids) {
      ids_.push_back({place, *std::move(got_ids), *std::move(wanted_ids)});
      return absl::OkStatus();
    }
    for (size_t i = 0; i < got.size(); ++i) {
      ABSL_RETURN_IF_ERROR(Compare(got[i], wanted[i], absl::StrCat(place, "[", i, "]")));
    }
    return absl::OkStatus();
  }

  void AddFloat(double actual, double expected) {
    const double gap = Distance(actual, expected);
    difference_.Add({gap, std::isfinite(expected) ? gap / (1 + std::abs(expected)) : gap});
  }

  AnswerDifference difference_;
  std::vector<Ids> ids_;
  std::map<Shape, std::vector<std::vector<double>>> scores_;  // The expected tensors of floats.
};

}  // namespace

double Distance(double a, double b) {
  if (a == b || (std::isnan(a) && std::isnan(b))) return 0;
  return std::isfinite(a) && std::isfinite(b) ? std::abs(a - b)
                                              : std::numeric_limits<double>::infinity();
}

void AnswerDifference::Add(const AnswerDifference& more) {
  absolute = std::max(absolute, more.absolute);
  relative = std::max(relative, more.relative);
  other += more.other;
  for (const auto& [place, overlap] : more.overlaps) overlaps[place].Add(overlap);
}

absl::StatusOr<AnswerDifference> CompareAnswers(std::string_view actual,
                                                std::string_view expected) {
  ABSL_ASSIGN_OR_RETURN(const JsonDocument got, JsonDocument::Parse(actual));
  ABSL_ASSIGN_OR_RETURN(const JsonDocument wanted, JsonDocument::Parse(expected),
                        _.SetPrepend() << "the stored answer is ");
  Comparison comparison;
  ABSL_RETURN_IF_ERROR(comparison.Compare(got.root(), wanted.root(), "the answer"));
  return std::move(comparison).Finish();
}

}  // namespace regraft::swap
