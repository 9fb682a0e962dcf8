#ifndef REGRAFT_TESTS_FUZZ_CASE_H_
#define REGRAFT_TESTS_FUZZ_CASE_H_

#include <functional>
#include <string>
#include <string_view>

#include "absl/status/status.h"

namespace regraft::fuzz {

// A sound input for one parser, and all that a user would go on to do with it.
struct Case {
  std::string seed;
  // Takes any variant of the seed. It may refuse one, and aborts only where Regraft is at fault.
  std::function<absl::Status(std::string_view)> run;
};

}  // namespace regraft::fuzz

#endif  // REGRAFT_TESTS_FUZZ_CASE_H_
