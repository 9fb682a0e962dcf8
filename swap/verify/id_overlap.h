#ifndef REGRAFT_SWAP_VERIFY_ID_OVERLAP_H_
#define REGRAFT_SWAP_VERIFY_ID_OVERLAP_H_

#include <cstdint>
#include <string>
#include <vector>

#include "absl/types/span.h"

namespace regraft::swap {

// How much of an expected output of integers or bools an answer has.
struct Overlap {
  void Add(const Overlap& more);
  double share() const { return total == 0 ? 1 : static_cast<double>(shared) / total; }

  int64_t total = 0;
  int64_t shared = 0;     // In any order within a row of ids, and otherwise in their own places.
  int64_t misplaced = 0;  // The places that hold something else.
};

// Compares the elements, as text, of two tensors of one `shape`.
//
// Each row along the last axis is a set of ids, as a top k is. But of a row that ranks all of 0 to
// n - 1, only the first quarter counts, and one in which an element repeats has labels, which are
// compared place by place. So is a mask, at the places where either side is set.
//
// `scores` are the expected answer's floats of the same shape. An id counts as in its place if one
// of them shows that it ties with the expected id.
Overlap CompareIds(absl::Span<const std::string> actual, absl::Span<const std::string> expected,
                   absl::Span<const int64_t> shape, absl::Span<const std::vector<double>> scores);

}  // namespace regraft::swap

#endif  // REGRAFT_SWAP_VERIFY_ID_OVERLAP_H_
