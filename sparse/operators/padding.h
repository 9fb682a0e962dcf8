// Operators between jagged tensors and their padded, dense form. Those that others build on are
// declared here.
//
// Jagged tensors may nest: each vector of offsets delimits the bags of the next, and the last one
// the rows of the values. The dense form is [batch, a length per level..., the row's shape...].

#ifndef REGRAFT_SPARSE_OPERATORS_PADDING_H_
#define REGRAFT_SPARSE_OPERATORS_PADDING_H_

#include <cstdint>
#include <optional>
#include <tuple>
#include <vector>

#include "ATen/core/Tensor.h"

namespace regraft::operators {

at::Tensor JaggedToPaddedDense(const at::Tensor& values, at::TensorList offsets,
                               at::IntArrayRef max_lengths, double padding_value);

// Rows that `dense` is too short to supply are zero.
at::Tensor DenseToJaggedForward(const at::Tensor& dense, at::TensorList x_offsets,
                                std::optional<int64_t> total_length);

// Values and their offsets, as a result.
using Jagged = std::tuple<at::Tensor, std::vector<at::Tensor>>;

// Copies the offsets, because the schemas promise that no result aliases an argument.
Jagged WithOffsets(at::Tensor values, at::TensorList offsets);

}  // namespace regraft::operators

#endif  // REGRAFT_SPARSE_OPERATORS_PADDING_H_
