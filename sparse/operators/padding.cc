// Operators between jagged tensors and their padded, dense form.
//
// Jagged tensors may nest: each vector of offsets delimits the bags of the next, and the last one
// the rows of the values. The dense form is [batch, a length per level..., the row's shape...].

#include <algorithm>
#include <cstdint>
#include <limits>
#include <optional>
#include <tuple>
#include <vector>

#include "ATen/core/Tensor.h"
#include "absl/functional/function_ref.h"
#include "absl/types/span.h"
#include "regraft/sparse/host_tensor.h"
#include "sparse/operators/arguments.h"
#include "torch/library.h"

namespace regraft::operators {
namespace {

using Levels = std::vector<std::vector<int64_t>>;
using RunVisitor = absl::FunctionRef<void(int64_t jagged_row, int64_t dense_row, int64_t count)>;

// FBGEMM's own limit. It also bounds the recursion below.
constexpr size_t kMaxLevels = 5;

Levels ReadLevels(at::TensorList offsets, int64_t num_rows) {
  TORCH_CHECK(!offsets.empty() && offsets.size() <= kMaxLevels, "there must be 1 to ", kMaxLevels,
              " vectors of offsets, but there are ", offsets.size());
  Levels levels(offsets.size());
  int64_t limit = num_rows;
  for (size_t level = offsets.size(); level-- > 0;) {
    levels[level] = ReadOffsets(offsets[level], "offsets", limit);
    limit = std::ssize(levels[level]) - 1;
  }
  return levels;
}

void VisitBag(absl::Span<const std::vector<int64_t>> levels, at::IntArrayRef max_lengths,
              int64_t bag, int64_t dense_bag, RunVisitor visit) {
  const int64_t first = levels[0][bag];
  const int64_t count = std::min(levels[0][bag + 1] - first, max_lengths[0]);
  const int64_t dense_first = dense_bag * max_lengths[0];
  if (levels.size() == 1) return visit(first, dense_first, count);
  for (int64_t i = 0; i < count; ++i) {
    VisitBag(levels.subspan(1), max_lengths.slice(1), first + i, dense_first + i, visit);
  }
}

// Visits each run of rows that the two forms have in common.
void VisitRuns(const Levels& levels, at::IntArrayRef max_lengths, RunVisitor visit) {
  for (int64_t bag = 0; bag + 1 < std::ssize(levels[0]); ++bag) {
    VisitBag(levels, max_lengths, bag, bag, visit);
  }
}

at::Tensor Pad(const at::Tensor& values, at::TensorList offsets, at::IntArrayRef max_lengths,
               const at::Scalar& padding) {
  const at::Tensor rows = ReadTensor(values, "values");
  const Levels levels = ReadLevels(offsets, rows.size(0));
  TORCH_CHECK(max_lengths.size() == levels.size(), "there are ", max_lengths.size(),
              " max_lengths for ", levels.size(), " vectors of offsets");
  TORCH_CHECK(std::ranges::min(max_lengths) >= 0, "max_lengths has a negative: ", max_lengths);
  at::DimVector sizes = {std::ssize(levels[0]) - 1};
  sizes.append(max_lengths.begin(), max_lengths.end());
  sizes.append(rows.sizes().begin() + 1, rows.sizes().end());
  at::Tensor dense = NewHostTensor(sizes, rows.scalar_type()).fill_(padding);
  if (dense.numel() == 0) return dense;

  const int64_t row_bytes = RowBytes(rows);
  VisitRuns(levels, max_lengths, [&](int64_t jagged_row, int64_t dense_row, int64_t count) {
    CopyRows(rows.const_data_ptr(), jagged_row, dense.mutable_data_ptr(), dense_row, count,
             row_bytes);
  });
  return dense;
}

at::Tensor JaggedToPaddedDense(const at::Tensor& values, at::TensorList offsets,
                               at::IntArrayRef max_lengths, double padding_value) {
  return Pad(values, offsets, max_lengths, padding_value);
}

at::Tensor Jagged1DToDense(const at::Tensor& values, const at::Tensor& offsets,
                           int64_t max_sequence_length, int64_t padding_value) {
  TORCH_CHECK(values.dim() == 1, "values must be 1-D, but got ", DescribeTensor(values));
  return Pad(values, offsets, max_sequence_length, padding_value);
}

at::Tensor Jagged2DToDense(const at::Tensor& values, const at::Tensor& offsets,
                           int64_t max_sequence_length) {
  TORCH_CHECK(values.dim() == 2, "values must be 2-D, but got ", DescribeTensor(values));
  return Pad(values, offsets, max_sequence_length, 0);
}

// Rows that `dense` is too short to supply are zero.
at::Tensor DenseToJaggedForward(const at::Tensor& dense, at::TensorList x_offsets,
                                std::optional<int64_t> total_length) {
  const Levels levels =
      ReadLevels(x_offsets, total_length.value_or(std::numeric_limits<int64_t>::max()));
  const at::Tensor padded = ReadTensor(dense, "dense", std::ssize(levels) + 1);
  TORCH_CHECK(padded.size(0) == std::ssize(levels[0]) - 1, "the offsets describe ",
              levels[0].size() - 1, " bags, but dense is ", DescribeTensor(padded));
  at::DimVector sizes = {total_length.value_or(levels.back().back())};
  sizes.append(padded.sizes().begin() + std::ssize(levels) + 1, padded.sizes().end());
  at::Tensor rows = NewHostTensor(sizes, padded.scalar_type()).zero_();
  if (padded.numel() == 0) return rows;

  const int64_t row_bytes = RowBytes(rows);
  VisitRuns(levels, padded.sizes().slice(1, levels.size()),
            [&](int64_t jagged_row, int64_t dense_row, int64_t count) {
              CopyRows(padded.const_data_ptr(), dense_row, rows.mutable_data_ptr(), jagged_row,
                       count, row_bytes);
            });
  return rows;
}

std::tuple<at::Tensor, std::vector<at::Tensor>> DenseToJagged(const at::Tensor& dense,
                                                              at::TensorList x_offsets,
                                                              std::optional<int64_t> total_length) {
  at::Tensor rows = DenseToJaggedForward(dense, x_offsets, total_length);
  // Copies, because the schema promises that no result aliases an argument.
  std::vector<at::Tensor> offsets;
  for (const at::Tensor& level : x_offsets) offsets.push_back(level.clone());
  return {rows, offsets};
}

TORCH_LIBRARY_FRAGMENT(regraft_fbgemm, m) {
  m.def(
      "jagged_to_padded_dense(Tensor values, Tensor[] offsets, int[] max_lengths, "
      "float padding_value=0.) -> Tensor");
  m.def(
      "jagged_to_padded_dense_forward(Tensor values, Tensor[] offsets, int[] max_lengths, "
      "float padding_value=0.) -> Tensor");
  m.def(
      "jagged_1d_to_dense(Tensor values, Tensor offsets, int max_sequence_length, "
      "int padding_value) -> Tensor");
  m.def("jagged_2d_to_dense(Tensor values, Tensor offsets, int max_sequence_length) -> Tensor");
  m.def(
      "dense_to_jagged(Tensor dense, Tensor[] x_offsets, int? total_L=None) -> (Tensor, Tensor[])");
  m.def("dense_to_jagged_forward(Tensor dense, Tensor[] x_offsets, int? total_L=None) -> Tensor");
}

TORCH_LIBRARY_IMPL(regraft_fbgemm, CompositeExplicitAutograd, m) {
  m.impl("jagged_to_padded_dense", &JaggedToPaddedDense);
  m.impl("jagged_to_padded_dense_forward", &JaggedToPaddedDense);
  m.impl("jagged_1d_to_dense", &Jagged1DToDense);
  m.impl("jagged_2d_to_dense", &Jagged2DToDense);
  m.impl("dense_to_jagged", &DenseToJagged);
  m.impl("dense_to_jagged_forward", &DenseToJaggedForward);
}

}  // namespace
}  // namespace regraft::operators
