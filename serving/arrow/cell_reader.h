#ifndef REGRAFT_SERVING_ARROW_CELL_READER_H_
#define REGRAFT_SERVING_ARROW_CELL_READER_H_

#include <cstddef>
#include <cstdint>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/container/inlined_vector.h"
#include "absl/status/status.h"
#include "absl/types/span.h"
#include "regraft/serving/arrow/column.h"
#include "regraft/serving/arrow/numbers.h"

namespace regraft::columns {

// What each cell of a column must hold.
struct CellShape {
  static constexpr int64_t kAny = -1;  // Any length, but the same in all cells.

  at::ScalarType dtype = at::kLong;
  bool is_bag = false;  // Whether there is a list of any length around `sizes`. It may be null.
  std::vector<int64_t> sizes;
};

// Reads cells of one shape, from any number of columns, into one run of numbers.
//
// A list is an axis, but one that is fixed at 1 may be left out. A bare number is also a bag or a
// list of one. Text is a number, or lists of them as Python and NumPy print them. Empty text is
// null.
class CellReader {
 public:
  explicit CellReader(CellShape shape)
      : shape_(std::move(shape)), sizes_(shape_.sizes), numbers_(shape_.dtype) {}

  // Appends those rows' cells. An error does not say which row is at fault, and ends the reader's
  // use.
  absl::Status Read(const Column& column, const ArrowArray& batch, absl::Span<const int64_t> rows);

  // The shape's, with the lengths that were found in place of kAny.
  std::vector<int64_t> sizes() const;
  const std::vector<int64_t>& bag_lengths() const { return bag_lengths_; }
  Numbers& numbers() { return numbers_; }

 private:
  // For each depth of lists, an index into the shape's sizes or one of these two.
  static constexpr int64_t kBag = -1;
  static constexpr int64_t kSingle = -2;
  using Axes = absl::Span<const int64_t>;
  using AxisList = absl::InlinedVector<int64_t, 4>;

  AxisList AxesFor(int64_t depth) const;
  absl::Status CheckLength(int64_t axis, int64_t length);
  absl::Status TakeNull(Axes axes);
  absl::Status TakeSingles(Axes axes, int64_t count);

  absl::Status ReadRange(const Layer* layer, const ArrowArray& array, Range range, Axes axes);
  absl::Status ReadValid(const Layer* layer, const ArrowArray& array, Range range, Axes axes);
  absl::Status ReadLists(const Layer* layer, const ArrowArray& array, Range range, Axes axes);
  absl::Status ReadText(std::string_view text, Axes axes);
  // Takes a number or a list off the front of `rest`.
  absl::Status ReadTextItem(std::string_view& rest, Axes axes);

  CellShape shape_;
  std::vector<int64_t> sizes_;
  int64_t depth_ = 0;  // Of the lists that are being read.
  std::vector<int64_t> bag_lengths_;
  Numbers numbers_;
};

}  // namespace regraft::columns

#endif  // REGRAFT_SERVING_ARROW_CELL_READER_H_
