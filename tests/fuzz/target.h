#ifndef REGRAFT_TESTS_FUZZ_TARGET_H_
#define REGRAFT_TESTS_FUZZ_TARGET_H_

#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/status.h"

namespace regraft::fuzz {

// A sound input for one parser, and all that a user would go on to do with it.
struct Case {
  std::string seed;
  // Takes any variant of the seed. It may refuse one, and aborts only where Regraft is at fault.
  std::function<absl::Status(std::string_view)> run;
};

struct Target {
  std::string_view name;
  std::vector<Case> (*make_cases)();  // Always the same ones, and at most 256.
};

const std::vector<Target>& Targets();

}  // namespace regraft::fuzz

#endif  // REGRAFT_TESTS_FUZZ_TARGET_H_
