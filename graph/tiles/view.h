#ifndef REGRAFT_GRAPH_TILES_VIEW_H_
#define REGRAFT_GRAPH_TILES_VIEW_H_

#include <cstdint>
#include <optional>
#include <vector>

#include "absl/types/span.h"
#include "regraft/graph/kernels/pointwise.h"

namespace regraft::tiles {

using Dims = std::vector<int64_t>;

int64_t Count(absl::Span<const int64_t> sizes);

// One sample's tensor, as entries of a buffer. No size is 0, and an axis of size 1 has a stride of
// 0, so equal tensors have equal views. Axes that a function is given must exist.
struct View {
  // The start of `buffer`, in row-major order.
  static View Contiguous(int buffer, Dims sizes);

  int64_t rank() const { return std::ssize(sizes); }
  int64_t count() const { return Count(sizes); }
  bool is_contiguous() const { return strides == Contiguous(buffer, sizes).strides; }
  // Whether it is contiguous in some order of its axes.
  bool is_dense() const { return Permute(AxesByStride()).is_contiguous(); }
  // One past its last entry in the buffer.
  int64_t end() const;
  // Whether the two have some of the buffer in common, gaps included.
  bool MayOverlap(const View& other) const {
    return buffer == other.buffer && offset < other.end() && other.offset < end();
  }
  bool operator==(const View&) const = default;

  // From the largest stride to the smallest.
  Dims AxesByStride() const;
  // Each entry's distance from `offset`, in row-major order.
  Dims Places() const;

  // Axis `i` of the result is axis `order[i]`. One that is left out is read at 0.
  View Permute(absl::Span<const int64_t> order) const;
  // The inverse.
  View Unpermute(absl::Span<const int64_t> order) const;
  View Swap(int64_t a, int64_t b) const;
  View Slice(int64_t axis, int64_t start, int64_t length, int64_t step = 1) const;
  View Select(int64_t axis, int64_t index) const;
  View Unsqueeze(int64_t axis) const;
  // Without the axes of size 1.
  View Squeeze() const;
  // With a size of 1 along the axes that are broadcast.
  View Distinct() const;
  // Nothing unless it broadcasts to `to`.
  std::optional<View> Expand(const Dims& to) const;
  // Nothing if that takes a copy. `to` has as many entries.
  std::optional<View> Reshape(const Dims& to) const;

  int buffer = 0;
  kernels::Element element = kernels::Element::kFloat;
  int64_t offset = 0;
  Dims sizes;
  Dims strides;
};

}  // namespace regraft::tiles

#endif  // REGRAFT_GRAPH_TILES_VIEW_H_
