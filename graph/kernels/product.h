// Matrix products, on the best SIMD target of the machine. A row's result does not depend on the
// other rows, to the last bit.

#ifndef REGRAFT_GRAPH_KERNELS_PRODUCT_H_
#define REGRAFT_GRAPH_KERNELS_PRODUCT_H_

#include <cstdint>

#include "regraft/graph/kernels/matrix.h"
#include "regraft/graph/kernels/packed_linear.h"

namespace regraft::kernels {

// Column 0 of `in` is the first of the terms' inputs, and column 0 of `out` is the layer's first
// output. `out` has a column stride of 1.
void ApplyLayer(const PackedLinear& layer, int64_t rows, Matrix<const float> in, Matrix<float> out,
                const Terms& terms);

// `out = left @ right`, of [rows, depth] and [depth, columns]. The last two have a column stride
// of 1, and `depth` is at least 1.
void Multiply(int64_t rows, int64_t depth, int64_t columns, Matrix<const float> left,
              Matrix<const float> right, Matrix<float> out);

}  // namespace regraft::kernels

#endif  // REGRAFT_GRAPH_KERNELS_PRODUCT_H_
