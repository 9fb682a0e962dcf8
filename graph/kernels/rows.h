// Functions of whole rows. All matrices have a column stride of 1.

#ifndef REGRAFT_GRAPH_KERNELS_ROWS_H_
#define REGRAFT_GRAPH_KERNELS_ROWS_H_

#include <cstdint>

#include "regraft/graph/kernels/matrix.h"

namespace regraft::kernels {

// A row that is all -inf gives NaNs, or zeros if it `is_safe`, as attention's does.
void Softmax(int64_t rows, int64_t columns, Matrix<const float> in, bool is_safe,
             Matrix<float> out);

// `(x - mean) / sqrt(variance + epsilon) * scale + shift`, with a scale and a shift for each
// column.
void LayerNorm(int64_t rows, int64_t columns, Matrix<const float> in, float epsilon,
               const float* scale, const float* shift, Matrix<float> out);

}  // namespace regraft::kernels

#endif  // REGRAFT_GRAPH_KERNELS_ROWS_H_
