#ifndef REGRAFT_TESTS_MANUAL_SCRATCH_H_
#define REGRAFT_TESTS_MANUAL_SCRATCH_H_

#include <filesystem>

#include "gtest/gtest.h"

namespace regraft {

// While this lives, the working directory is a new one with the files that the examples name.
class Scratch {
 public:
  Scratch() {
    const std::filesystem::path folder = testing::TempDir() + "scratch";
    remove_all(folder);
    create_directory(folder);
    current_path(folder);
    for (const char* file : {"model.pt2", "requests.jsonl", "expected.jsonl"}) {
      create_symlink(runfiles_ / "examples/dlrm" / file, file);
    }
    create_symlink(runfiles_ / "tests/fixtures/data/preserved_tower_ir/model.pt2", "tower.pt2");
    create_symlink(runfiles_ / "tools/regraft", "regraft");
    create_symlink(runfiles_ / "tests", "tests");
  }
  Scratch(const Scratch&) = delete;
  Scratch& operator=(const Scratch&) = delete;
  ~Scratch() { current_path(runfiles_); }

 private:
  const std::filesystem::path runfiles_ = std::filesystem::current_path();
};

}  // namespace regraft

#endif  // REGRAFT_TESTS_MANUAL_SCRATCH_H_
