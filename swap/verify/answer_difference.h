#ifndef REGRAFT_SWAP_VERIFY_ANSWER_DIFFERENCE_H_
#define REGRAFT_SWAP_VERIFY_ANSWER_DIFFERENCE_H_

#include <cstdint>
#include <map>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "regraft/swap/verify/id_overlap.h"

namespace regraft::swap {

// A NaN equals a NaN, and is infinitely far from anything else.
double Distance(double a, double b);

// The largest distances between two answers' numbers.
struct AnswerDifference {
  // Makes this the difference of both pairs of answers.
  void Add(const AnswerDifference& more);

  double absolute = 0;
  double relative = 0;  // Over `1 + abs(expected)`.
  int64_t other = 0;    // How many integers and bools differ, other than by a tie.
  // For each output of integers or bools, such as the indices of a top k, by its place.
  std::map<std::string, Overlap> overlaps;
};

// Both are JSON. Their structures, shapes and strings must be equal, and the error says where they
// are not.
absl::StatusOr<AnswerDifference> CompareAnswers(std::string_view actual, std::string_view expected);

}  // namespace regraft::swap

#endif  // REGRAFT_SWAP_VERIFY_ANSWER_DIFFERENCE_H_
