// Operators that add or multiply a jagged tensor and a dense one. One operand takes the other's
// form, with zeros where it has no row, and then dtypes and sizes combine as they do in libtorch.

#include <cstdint>
#include <optional>

#include "ATen/core/Tensor.h"
#include "regraft/sparse/host_tensor.h"
#include "sparse/operators/padding.h"
#include "torch/library.h"

namespace regraft::operators {
namespace {

// The rows of `y` that go with those of `x_values`.
at::Tensor RowsBeside(const at::Tensor& x_values, at::TensorList x_offsets, const at::Tensor& y) {
  at::Tensor rows = DenseToJaggedForward(y, x_offsets, std::nullopt);
  TORCH_CHECK(x_values.dim() != rows.dim() || x_values.size(0) == rows.size(0) ||
                  x_values.size(0) == 1 || rows.size(0) == 1,
              "the offsets end at ", rows.size(0), ", but x_values is ", DescribeTensor(x_values));
  return rows;
}

at::Tensor AddToDense(const at::Tensor& x_values, at::TensorList x_offsets, const at::Tensor& y) {
  TORCH_CHECK(y.dim() == std::ssize(x_offsets) + 2, "y must have ", x_offsets.size() + 2,
              " dimensions for ", x_offsets.size(), " vectors of offsets, but is ",
              DescribeTensor(y));
  return JaggedToPaddedDense(x_values, x_offsets, y.sizes().slice(1, x_offsets.size()), 0).add(y);
}

Jagged Add(const at::Tensor& x_values, at::TensorList x_offsets, const at::Tensor& y) {
  return WithOffsets(x_values.add(RowsBeside(x_values, x_offsets, y)), x_offsets);
}

at::Tensor AddTwoForward(const at::Tensor& x_values, at::TensorList x_offsets,
                         const at::Tensor& y_0, const at::Tensor& y_1) {
  return x_values.add(RowsBeside(x_values, x_offsets, y_0))
      .add(RowsBeside(x_values, x_offsets, y_1));
}

Jagged AddTwo(const at::Tensor& x_values, at::TensorList x_offsets, const at::Tensor& y_0,
              const at::Tensor& y_1) {
  return WithOffsets(AddTwoForward(x_values, x_offsets, y_0, y_1), x_offsets);
}

at::Tensor MultiplyForward(const at::Tensor& x_values, at::TensorList x_offsets,
                           const at::Tensor& y) {
  return x_values.mul(RowsBeside(x_values, x_offsets, y));
}

Jagged Multiply(const at::Tensor& x_values, at::TensorList x_offsets, const at::Tensor& y) {
  return WithOffsets(MultiplyForward(x_values, x_offsets, y), x_offsets);
}

TORCH_LIBRARY_FRAGMENT(regraft_fbgemm, m) {
  m.def("jagged_dense_elementwise_add(Tensor x_values, Tensor[] x_offsets, Tensor y) -> Tensor");
  m.def(
      "jagged_dense_elementwise_add_jagged_output(Tensor x_values, Tensor[] x_offsets, Tensor y) "
      "-> (Tensor, Tensor[])");
  m.def(
      "jagged_dense_dense_elementwise_add_jagged_output(Tensor x_values, Tensor[] x_offsets, "
      "Tensor y_0, Tensor y_1) -> (Tensor, Tensor[])");
  m.def(
      "jagged_dense_dense_elementwise_add_jagged_output_forward(Tensor x_values, "
      "Tensor[] x_offsets, Tensor y_0, Tensor y_1) -> Tensor");
  m.def(
      "jagged_dense_elementwise_mul(Tensor x_values, Tensor[] x_offsets, Tensor y) "
      "-> (Tensor, Tensor[])");
  m.def(
      "jagged_dense_elementwise_mul_forward(Tensor x_values, Tensor[] x_offsets, Tensor y) "
      "-> Tensor");
}

TORCH_LIBRARY_IMPL(regraft_fbgemm, CompositeExplicitAutograd, m) {
  m.impl("jagged_dense_elementwise_add", &AddToDense);
  m.impl("jagged_dense_elementwise_add_jagged_output", &Add);
  m.impl("jagged_dense_dense_elementwise_add_jagged_output", &AddTwo);
  m.impl("jagged_dense_dense_elementwise_add_jagged_output_forward", &AddTwoForward);
  m.impl("jagged_dense_elementwise_mul", &Multiply);
  m.impl("jagged_dense_elementwise_mul_forward", &MultiplyForward);
}

}  // namespace
}  // namespace regraft::operators
