#ifndef REGRAFT_TESTS_FUZZ_TARGET_H_
#define REGRAFT_TESTS_FUZZ_TARGET_H_

#include <string_view>
#include <vector>

#include "regraft/tests/fuzz/case.h"

namespace regraft::fuzz {

struct Target {
  std::string_view name;
  std::vector<Case> (*make_cases)();  // Always the same ones, and at most 256.
};

const std::vector<Target>& Targets();

}  // namespace regraft::fuzz

#endif  // REGRAFT_TESTS_FUZZ_TARGET_H_
