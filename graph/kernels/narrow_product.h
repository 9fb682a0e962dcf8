#ifndef REGRAFT_GRAPH_KERNELS_NARROW_PRODUCT_H_
#define REGRAFT_GRAPH_KERNELS_NARROW_PRODUCT_H_

#include <cstdint>

#include "regraft/graph/kernels/matrix.h"
#include "regraft/graph/kernels/packed_linear.h"

namespace regraft::kernels {

// Whether the processor multiplies bfloat16. Any other takes longer for it than for float32.
bool HasBFloat16();

// ApplyLayer in bfloat16 or int8. It converts the rows as it goes. In int8, a row with an entry
// that is not finite gives NaN for every output.
void ApplyNarrowLayer(const PackedLinear& layer, int64_t rows, Matrix<const float> in,
                      Matrix<float> out, const Terms& terms);

}  // namespace regraft::kernels

#endif  // REGRAFT_GRAPH_KERNELS_NARROW_PRODUCT_H_
