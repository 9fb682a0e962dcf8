#ifndef REGRAFT_TESTS_EXPORTS_H_
#define REGRAFT_TESTS_EXPORTS_H_

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "regraft/swap/model.h"

namespace regraft {

// One folder of fixtures/data, which fixtures/README.md describes.
class Export {
 public:
  explicit Export(std::string_view name);

  static std::vector<std::string> LoadableNames();

  std::string Path(std::string_view file = "model.pt2") const;

  // With tables.safetensors, if the export's form is `ir_meta`.
  absl::StatusOr<Model> Load(LoadOptions options = {}) const;

  // Checks that `model` gives the eager model's answers.
  void ExpectAnswers(const Model& model, std::string_view requests = "requests.jsonl",
                     std::string_view expected = "expected.jsonl") const;

  // From about.json.
  double tolerance = 0;
  std::optional<int64_t> fixed_batch;
  std::optional<std::string> refusal;
  std::vector<std::string> native_types;
  int64_t native_tables = 0;

 private:
  std::string folder_;
};

// These two throw, and so fail the test, if the file is missing or empty.
std::string ReadFile(const std::string& path);
std::vector<std::string> ReadLines(const std::string& path);

// `model`'s JSON answer to a JSON request.
absl::StatusOr<std::string> Answer(const Model& model, std::string_view request);

// Checks that two JSON texts are equal, but for floats off by `tolerance * (1 + abs(expected))`.
void ExpectNear(std::string_view actual, std::string_view expected, double tolerance);

}  // namespace regraft

#endif  // REGRAFT_TESTS_EXPORTS_H_
