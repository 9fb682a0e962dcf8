// Operators of attention over jagged rows: a softmax and matrix products, bag by bag.
//
// Each reads only the first `max_length` rows of a bag, and a jagged result is zero in the others.
// In float16 and bfloat16 they round where FBGEMM does, so that scores agree with the eager
// model's.

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <limits>
#include <string_view>
#include <tuple>
#include <vector>

#include "ATen/Dispatch.h"
#include "ATen/OpMathType.h"
#include "ATen/core/Tensor.h"
#include "ATen/ops/mm.h"
#include "absl/types/span.h"
#include "regraft/sparse/host_tensor.h"
#include "sparse/operators/arguments.h"
#include "torch/library.h"

namespace regraft::operators {
namespace {

void CheckFloats(const at::Tensor& tensor, std::string_view name, int64_t dims) {
  TORCH_CHECK(IsHostTensor(tensor) && tensor.is_floating_point() && tensor.dim() == dims, name,
              " must be a ", dims, "-D CPU tensor of floating point, but got ",
              DescribeTensor(tensor));
}

// Zeros of the dtype that both operands must have.
at::Tensor NewProduct(at::IntArrayRef sizes, const at::Tensor& a, const at::Tensor& b) {
  TORCH_CHECK(a.dtype() == b.dtype(), "the operands must have one dtype, but got ",
              DescribeTensor(a), " and ", DescribeTensor(b));
  return NewHostTensor(sizes, a.scalar_type()).zero_();
}

at::Tensor Rows(const at::Tensor& tensor, Run run) {
  return NarrowUnchecked(tensor, 0, run.first, run.count);
}

// The softmax of each column of each bag. Both tensors are contiguous.
template <typename T>
void SoftmaxBags(const at::Tensor& rows, absl::Span<const int64_t> offsets, int64_t max_length,
                 at::Tensor& result) {
  using Sum = at::opmath_type<T>;
  const int64_t width = rows.size(1);
  std::vector<T> largest;
  std::vector<Sum> powers, sums;
  for (int64_t bag = 0; bag + 1 < std::ssize(offsets); ++bag) {
    const Run run = CutBag(offsets, bag, max_length, rows.size(0));
    if (run.count == 0) continue;
    const T* const in = Elements<T>(rows).data() + run.first * width;
    T* const out = MutableElements<T>(result).data() + run.first * width;
    const auto for_each_element = [&](auto visit) {
      for (int64_t row = 0; row < run.count; ++row) {
        for (int64_t column = 0; column < width; ++column) visit(row * width + column, column);
      }
    };
    largest.assign(in, in + width);
    sums.assign(width, 0);
    powers.resize(run.count * width);
    for_each_element([&](int64_t i, int64_t c) { largest[c] = std::max(largest[c], in[i]); });
    for_each_element([&](int64_t i, int64_t c) {
      powers[i] = std::exp(static_cast<Sum>(in[i] - largest[c]));
      sums[c] += powers[i];
    });
    for_each_element([&](int64_t i, int64_t c) { out[i] = powers[i] / sums[c]; });
  }
}

// FBGEMM leaves the rows past `max_length` uninitialised.
at::Tensor SoftmaxForward(const at::Tensor& values, const at::Tensor& x_offsets,
                          int64_t max_length) {
  CheckFloats(values, "values", 2);
  const std::vector<int64_t> offsets = ReadUncheckedOffsets(x_offsets, "x_offsets");
  at::Tensor result = NewHostTensor(values.sizes(), values.scalar_type()).zero_();
  if (values.size(1) == 0) return result;
  AT_DISPATCH_FLOATING_TYPES_AND2(at::kHalf, at::kBFloat16, values.scalar_type(), "softmax", [&] {
    SoftmaxBags<scalar_t>(values.contiguous(), offsets, max_length, result);
  });
  return result;
}

std::tuple<at::Tensor, at::Tensor> Softmax(const at::Tensor& values, const at::Tensor& x_offsets,
                                           int64_t max_length) {
  return {SoftmaxForward(values, x_offsets, max_length), x_offsets.clone()};
}

// A matrix product whose terms are each rounded to T, and summed in float32.
template <typename T>
void MultiplyRounding(const at::Tensor& a, const at::Tensor& b, at::Tensor& product) {
  const auto left = a.accessor<const T, 2>();
  const auto right = b.accessor<const T, 2>();
  auto out = product.accessor<T, 2>();
  std::vector<float> sums(out.size(1));
  for (int64_t row = 0; row < out.size(0); ++row) {
    std::ranges::fill(sums, 0);
    for (int64_t k = 0; k < left.size(1); ++k) {
      for (int64_t n = 0; n < out.size(1); ++n) {
        sums[n] += static_cast<float>(left[row][k] * right[k][n]);
      }
    }
    for (int64_t n = 0; n < out.size(1); ++n) out[row][n] = sums[n];
  }
}

// Writes `a @ b` to the view `product`. Like FBGEMM's products, `mm_out` ignores autocast.
void Multiply(const at::Tensor& a, const at::Tensor& b, at::Tensor product) {
  if (product.numel() == 0) return;
  if (a.scalar_type() == at::kHalf) return MultiplyRounding<at::Half>(a, b, product);
  if (a.scalar_type() == at::kBFloat16) return MultiplyRounding<at::BFloat16>(a, b, product);
  at::mm_out(product, a, b);
}

// Multiplies the rows of each bag by the bag's matrix: [rows, K] and [batch, K, N] give [rows, N].
at::Tensor JaggedDenseBmmForward(const at::Tensor& x_values, const at::Tensor& x_offsets,
                                 const at::Tensor& y, int64_t max_length) {
  CheckFloats(x_values, "x_values", 2);
  CheckFloats(y, "y", 3);
  TORCH_CHECK(x_values.size(1) <= y.size(1), "cannot multiply rows of ", DescribeTensor(x_values),
              " by the matrices of ", DescribeTensor(y));
  const std::vector<int64_t> offsets = ReadUncheckedOffsets(x_offsets, "x_offsets");
  const at::Tensor matrices = NarrowUnchecked(y, 1, 0, x_values.size(1));
  at::Tensor result = NewProduct({x_values.size(0), y.size(2)}, x_values, y);
  for (int64_t bag = 0; bag + 1 < std::ssize(offsets); ++bag) {
    const Run run = CutBag(offsets, bag, max_length, x_values.size(0));
    if (run.count == 0) continue;
    TORCH_CHECK(bag < y.size(0), "bag ", bag, " has no matrix in y, which is ", DescribeTensor(y));
    Multiply(Rows(x_values, run), matrices[bag], Rows(result, run));
  }
  return result;
}

std::tuple<at::Tensor, at::Tensor> JaggedDenseBmm(const at::Tensor& x_values,
                                                  const at::Tensor& x_offsets, const at::Tensor& y,
                                                  int64_t max_length) {
  return {JaggedDenseBmmForward(x_values, x_offsets, y, max_length), x_offsets.clone()};
}

// Computes `x.T @ y` for each bag: [rows, M] and [rows, N] give [batch, M, N].
at::Tensor JaggedJaggedBmm(const at::Tensor& x_values, const at::Tensor& y_values,
                           const at::Tensor& x_offsets, int64_t max_length) {
  CheckFloats(x_values, "x_values", 2);
  CheckFloats(y_values, "y_values", 2);
  const std::vector<int64_t> offsets = ReadUncheckedOffsets(x_offsets, "x_offsets");
  const int64_t num_rows = std::min(x_values.size(0), y_values.size(0));
  at::Tensor result =
      NewProduct({std::ssize(offsets) - 1, x_values.size(1), y_values.size(1)}, x_values, y_values);
  for (int64_t bag = 0; bag < result.size(0); ++bag) {
    const Run run = CutBag(offsets, bag, max_length, num_rows);
    if (run.count > 0) Multiply(Rows(x_values, run).t(), Rows(y_values, run), result[bag]);
  }
  return result;
}

// A weighted sum of each bag's rows for each of H heads: [batch * H, max_length] and [rows, H * D]
// give [batch * H, D].
at::Tensor DenseVecJaggedMul(const at::Tensor& v, const at::Tensor& a_values,
                             const at::Tensor& a_offsets) {
  CheckFloats(v, "v", 2);
  CheckFloats(a_values, "a_values", 2);
  // Here alone, FBGEMM does not take a bag whose offsets fall for empty.
  const std::vector<int64_t> offsets =
      ReadOffsets(a_offsets, "a_offsets", std::numeric_limits<int64_t>::max());
  const int64_t num_bags = std::ssize(offsets) - 1;
  const int64_t heads = num_bags == 0 ? 1 : v.size(0) / num_bags;
  TORCH_CHECK(num_bags == 0 || (heads > 0 && v.size(0) % num_bags == 0),
              "v must have as many rows for each of ", num_bags, " bags, but is ",
              DescribeTensor(v));
  const int64_t width = a_values.size(1) / heads;
  at::Tensor result = NewProduct({num_bags * heads, width}, v, a_values);
  for (int64_t row = 0; row < result.size(0) && width > 0; ++row) {
    const Run run = CutBag(offsets, row / heads, v.size(1), a_values.size(0));
    if (run.count == 0) continue;
    Multiply(NarrowUnchecked(Rows(v, {row, 1}), 1, 0, run.count),
             NarrowUnchecked(Rows(a_values, run), 1, row % heads * width, width),
             Rows(result, {row, 1}));
  }
  return result;
}

TORCH_LIBRARY_FRAGMENT(regraft_fbgemm, m) {
  m.def("jagged_softmax(Tensor values, Tensor x_offsets, int max_L) -> (Tensor, Tensor)");
  m.def("jagged_softmax_forward(Tensor values, Tensor x_offsets, int max_L) -> Tensor");
  m.def(
      "jagged_dense_bmm(Tensor x_values, Tensor x_offsets, Tensor y, int max_L) "
      "-> (Tensor, Tensor)");
  m.def(
      "jagged_dense_bmm_forward(Tensor x_values, Tensor x_offsets, Tensor y, int max_L) -> Tensor");
  m.def(
      "jagged_jagged_bmm(Tensor x_values, Tensor y_values, Tensor x_offsets, int max_L) -> Tensor");
  m.def(
      "jagged_jagged_bmm_forward(Tensor x_values, Tensor y_values, Tensor x_offsets, int max_L) "
      "-> Tensor");
  m.def("batched_dense_vec_jagged_2d_mul(Tensor v, Tensor a_values, Tensor a_offsets) -> Tensor");
  m.def(
      "batched_dense_vec_jagged_2d_mul_forward(Tensor v, Tensor a_values, Tensor a_offsets) "
      "-> Tensor");
}

TORCH_LIBRARY_IMPL(regraft_fbgemm, CompositeExplicitAutograd, m) {
  m.impl("jagged_softmax", &Softmax);
  m.impl("jagged_softmax_forward", &SoftmaxForward);
  m.impl("jagged_dense_bmm", &JaggedDenseBmm);
  m.impl("jagged_dense_bmm_forward", &JaggedDenseBmmForward);
  m.impl("jagged_jagged_bmm", &JaggedJaggedBmm);
  m.impl("jagged_jagged_bmm_forward", &JaggedJaggedBmm);
  m.impl("batched_dense_vec_jagged_2d_mul", &DenseVecJaggedMul);
  m.impl("batched_dense_vec_jagged_2d_mul_forward", &DenseVecJaggedMul);
}

}  // namespace
}  // namespace regraft::operators
