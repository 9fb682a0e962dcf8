#ifndef REGRAFT_GRAPH_KERNELS_LINEAR_H_
#define REGRAFT_GRAPH_KERNELS_LINEAR_H_

#include <cstdint>

#include "absl/types/span.h"
#include "regraft/graph/kernels/product.h"

// Fully connected layers, one after another.
namespace regraft::kernels {

// Some columns of a matrix that somebody else owns.
struct Columns {
  const float* data = nullptr;
  int64_t row_stride = 0;
  int64_t width = 0;
};

// Takes rows [begin, end) through `layers` in turn. A row's input is its row of each of `inputs`,
// end to end, and its result is that row of the contiguous `out`. The widths must fit, and
// be whole blocks of the first layer.
//
// A few rows go through all layers at a time, so what lies between layers stays in the cache. A
// row's result does not depend on the other rows, to the last bit.
void ApplyLayers(absl::Span<const PackedLinear> layers, absl::Span<const Columns> inputs,
                 int64_t begin, int64_t end, float* out);

}  // namespace regraft::kernels

#endif  // REGRAFT_GRAPH_KERNELS_LINEAR_H_
