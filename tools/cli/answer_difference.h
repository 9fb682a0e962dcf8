#ifndef REGRAFT_TOOLS_CLI_ANSWER_DIFFERENCE_H_
#define REGRAFT_TOOLS_CLI_ANSWER_DIFFERENCE_H_

#include <string_view>

#include <cstdint>
#include "absl/status/statusor.h"

namespace regraft::cli {

// The largest differences between two answers' numbers. A NaN equals a NaN, and is infinitely far
// from anything else.
struct AnswerDifference {
  double absolute = 0;
  double relative = 0;  // Over `1 + abs(expected)`.
  int64_t other = 0;    // How many integers and bools differ, such as the indices of a top k.
};

// Both are JSON. Their structures and strings must be equal, and the error says where they are not.
absl::StatusOr<AnswerDifference> CompareAnswers(std::string_view actual, std::string_view expected);

}  // namespace regraft::cli

#endif  // REGRAFT_TOOLS_CLI_ANSWER_DIFFERENCE_H_
