#include "regraft/tests/exports.h"

#include <algorithm>
#include <cmath>
#include <filesystem>
#include <fstream>
#include <iterator>
#include <sstream>
#include <stdexcept>

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "gtest/gtest.h"
#include "regraft/serialization/requests/request_parser.h"
#include "regraft/serialization/requests/value_json.h"
#include "simdjson.h"

namespace regraft {
namespace {

namespace dom = simdjson::dom;

constexpr std::string_view kData = "tests/fixtures/data";

// Says where the two first differ. Empty if they do not.
std::string Difference(dom::element actual, dom::element expected, double tolerance) {
  if (actual.is_object() && expected.is_object() &&
      dom::object(actual).size() == dom::object(expected).size()) {
    for (const auto [key, value] : dom::object(expected)) {
      if (actual[key].error()) return absl::StrCat(": no field ", key);
      const std::string inner = Difference(actual[key], value, tolerance);
      if (!inner.empty()) return absl::StrCat(".", key, inner);
    }
    return "";
  }
  if (actual.is_array() && expected.is_array() &&
      dom::array(actual).size() == dom::array(expected).size()) {
    auto next = dom::array(actual).begin();
    size_t index = 0;
    for (const dom::element item : dom::array(expected)) {
      const std::string inner = Difference(*next++, item, tolerance);
      if (!inner.empty()) return absl::StrCat("[", index, "]", inner);
      ++index;
    }
    return "";
  }
  const bool same = actual.is_double() && expected.is_double()
                        ? std::abs(double(actual) - double(expected)) <=
                              tolerance * (1 + std::abs(double(expected)))
                        : simdjson::minify(actual) == simdjson::minify(expected);
  return same ? ""
              : absl::StrCat(": got ", simdjson::minify(actual), ", want ",
                             simdjson::minify(expected));
}

}  // namespace

Export::Export(std::string_view name) : folder_(absl::StrCat(kData, "/", name)) {
  dom::parser parser;
  const dom::element about = parser.load(Path("about.json"));
  tolerance = about["tolerance"];
  native_tables = about["native_tables"];
  if (!about["fixed_batch"].is_null()) fixed_batch = int64_t(about["fixed_batch"]);
  if (!about["refusal"].is_null()) refusal = std::string_view(about["refusal"]);
  for (const std::string_view type : dom::array(about["native_types"])) {
    native_types.emplace_back(type);
  }
}

std::vector<std::string> Export::LoadableNames() {
  std::vector<std::string> names;
  for (const auto& entry : std::filesystem::directory_iterator(kData)) {
    const std::string name = entry.path().filename();
    if (!Export(name).refusal) names.push_back(name);
  }
  std::ranges::sort(names);
  return names;
}

std::string Export::Path(std::string_view file) const { return absl::StrCat(folder_, "/", file); }

absl::StatusOr<Model> Export::Load(LoadOptions options) const {
  if (folder_.ends_with("_ir_meta")) options.weights_path = Path("tables.safetensors");
  return Model::Load(Path(), options);
}

void Export::ExpectAnswers(const Model& model, std::string_view requests,
                           std::string_view expected) const {
  const std::vector<std::string> questions = ReadLines(Path(requests));
  const std::vector<std::string> answers = ReadLines(Path(expected));
  ASSERT_EQ(questions.size(), answers.size());
  for (size_t i = 0; i < questions.size(); ++i) {
    SCOPED_TRACE(absl::StrCat(Path(requests), ", line ", i + 1));
    const absl::StatusOr<std::string> answer = Answer(model, questions[i]);
    ASSERT_TRUE(answer.ok()) << answer.status();
    ExpectNear(*answer, answers[i], tolerance);
  }
}

std::string ReadFile(const std::string& path) {
  std::ifstream file(path, std::ios::binary);
  std::string bytes(std::istreambuf_iterator<char>(file), {});
  if (bytes.empty()) throw std::runtime_error(absl::StrCat(path, " is missing or empty"));
  return bytes;
}

std::vector<std::string> ReadLines(const std::string& path) {
  std::vector<std::string> lines;
  std::istringstream file(ReadFile(path));
  for (std::string line; std::getline(file, line);) lines.push_back(line);
  return lines;
}

absl::StatusOr<std::string> Answer(const Model& model, std::string_view request) {
  ABSL_ASSIGN_OR_RETURN(const Arguments arguments,
                        RequestParser(model.module().program()).Parse(request));
  ABSL_ASSIGN_OR_RETURN(const Value answer, model.Run(arguments));
  return ToJson(answer);
}

void ExpectNear(std::string_view actual, std::string_view expected, double tolerance) {
  dom::parser parsers[2];
  EXPECT_EQ(Difference(parsers[0].parse(std::string(actual)),
                       parsers[1].parse(std::string(expected)), tolerance),
            "");
}

}  // namespace regraft
