#ifndef REGRAFT_TOOLS_CLI_ANSWER_DIFFERENCE_H_
#define REGRAFT_TOOLS_CLI_ANSWER_DIFFERENCE_H_

#include <string_view>

#include "absl/status/statusor.h"

namespace regraft::cli {

// The largest differences between two answers' numbers. A NaN equals a NaN, and is infinitely far
// from anything else.
struct AnswerDifference {
  double absolute = 0;
  double relative = 0;  // Over `1 + abs(expected)`.
};

// Both are JSON. Anything but floats must be equal, and the error says where it is not.
absl::StatusOr<AnswerDifference> CompareAnswers(std::string_view actual, std::string_view expected);

}  // namespace regraft::cli

#endif  // REGRAFT_TOOLS_CLI_ANSWER_DIFFERENCE_H_
