#ifndef REGRAFT_TESTS_FUZZ_EXERCISE_H_
#define REGRAFT_TESTS_FUZZ_EXERCISE_H_

#include <cstdint>
#include <string>
#include <string_view>

#include "absl/status/status.h"
#include "regraft/swap/model.h"

namespace regraft::fuzz {

// Low enough that the sizes which mutations make up are refused at once.
inline constexpr uint64_t kMemoryLimit = 16 << 20;

// A file in memory, which has a path.
class ScratchFile {
 public:
  explicit ScratchFile(std::string_view contents);
  ScratchFile(const ScratchFile&) = delete;
  ScratchFile& operator=(const ScratchFile&) = delete;
  ~ScratchFile();

  std::string path() const;

 private:
  int descriptor_;
};

// Answers a file of requests as `regraft run` does, and checks that each answer is JSON.
absl::Status AnswerAll(const Model& model, std::string_view requests);

// Checks that the id which `regraft run --id id` would repeat is JSON.
absl::Status EchoId(std::string_view request);

// Runs, pads and inspects `model`, and now and then saves it. Checks that what is written as JSON
// parses, and that what was saved loads. Gives the outcome of the requests.
absl::Status Exercise(const Model& model, std::string_view requests);

}  // namespace regraft::fuzz

#endif  // REGRAFT_TESTS_FUZZ_EXERCISE_H_
