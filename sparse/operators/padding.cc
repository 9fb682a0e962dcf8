#include "sparse/operators/padding.h"

#include <algorithm>
#include <cstdint>
#include <limits>
#include <optional>
#include <tuple>
#include <utility>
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

// The innermost offsets are checked as they are followed. The others must never fall, or a bag
// could be visited without bound.
Levels ReadLevels(at::TensorList offsets) {
  TORCH_CHECK(!offsets.empty() && offsets.size() <= kMaxLevels, "there must be 1 to ", kMaxLevels,
              " vectors of offsets, but there are ", offsets.size());
  Levels levels(offsets.size());
  levels.back() = ReadUncheckedOffsets(offsets.back(), "offsets");
  for (size_t level = offsets.size() - 1; level-- > 0;) {
    levels[level] = ReadOffsets(offsets[level], "offsets", std::ssize(levels[level + 1]) - 1);
  }
  return levels;
}

void VisitBag(absl::Span<const std::vector<int64_t>> levels, at::IntArrayRef max_lengths,
              int64_t num_rows, int64_t bag, int64_t dense_bag, RunVisitor visit) {
  const bool innermost = levels.size() == 1;
  const auto [first, count] =
      CutBag(levels[0], bag, max_lengths[0], innermost ? num_rows : std::ssize(levels[1]) - 1);
  const int64_t dense_first = dense_bag * max_lengths[0];
  if (innermost) return visit(first, dense_first, count);
  for (int64_t i = 0; i < count; ++i) {
    VisitBag(levels.subspan(1), max_lengths.slice(1), num_rows, first + i, dense_first + i, visit);
  }
}

// Visits each run of rows that the two forms have in common. The jagged one has `num_rows`.
void VisitRuns(const Levels& levels, at::IntArrayRef max_lengths, int64_t num_rows,
               RunVisitor visit) {
  const int64_t num_bags = std::ssize(levels[0]) - 1;
  // A dense form with no columns exists at any size, so its rows may be too many to number.
  int64_t num_dense_rows = num_bags;
  for (const int64_t length : max_lengths) num_dense_rows = CheckedMultiply(num_dense_rows, length);
  for (int64_t bag = 0; bag < num_bags; ++bag) {
    VisitBag(levels, max_lengths, num_rows, bag, bag, visit);
  }
}

// The padding as `dtype` holds it, since `fill_` refuses one that is out of range. That becomes
// infinite or the least integer, as in FBGEMM. For too large an integer, its CPU and GPU disagree.
at::Scalar Narrowed(const at::Scalar& padding, at::ScalarType dtype) {
  const double number = padding.toDouble();
  if (dtype == at::kFloat) return static_cast<float>(number);
  if (dtype == at::kHalf) return at::Half(static_cast<float>(number));
  if (dtype == at::kBFloat16) return at::BFloat16(static_cast<float>(number));
  if (!IsIndexType(dtype) || dtype == padding.type()) return padding;
  const double limit = dtype == at::kInt ? 0x1p31 : 0x1p63;
  TORCH_CHECK(number < limit, "padding_value is ", number, ", which ",
              c10::getDtypeNames(dtype).first, " values cannot hold");
  return static_cast<int64_t>(std::max(number, -limit));
}

at::Tensor Pad(const at::Tensor& values, const Levels& levels, at::IntArrayRef max_lengths,
               const at::Scalar& padding) {
  const at::Tensor rows = ReadTensor(values, "values");
  TORCH_CHECK(max_lengths.size() == levels.size(), "there are ", max_lengths.size(),
              " max_lengths for ", levels.size(), " vectors of offsets");
  TORCH_CHECK(std::ranges::min(max_lengths) >= 0, "max_lengths has a negative: ", max_lengths);
  at::DimVector sizes = {std::ssize(levels[0]) - 1};
  sizes.append(max_lengths.begin(), max_lengths.end());
  sizes.append(rows.sizes().begin() + 1, rows.sizes().end());
  at::Tensor dense =
      NewHostTensor(sizes, rows.scalar_type()).fill_(Narrowed(padding, rows.scalar_type()));
  // With no values, FBGEMM ignores the offsets. Rows with no columns still have theirs checked,
  // since that is how a device's back end has them checked.
  if (rows.numel() == 0 && dense.numel() > 0) return dense;

  const int64_t row_bytes = RowBytes(rows);
  VisitRuns(levels, max_lengths, rows.size(0),
            [&](int64_t jagged_row, int64_t dense_row, int64_t count) {
              CopyRows(rows.const_data_ptr(), jagged_row, dense.mutable_data_ptr(), dense_row,
                       count, row_bytes);
            });
  return dense;
}

at::Tensor Jagged1DToDense(const at::Tensor& values, const at::Tensor& offsets,
                           int64_t max_sequence_length, int64_t padding_value) {
  TORCH_CHECK(values.dim() == 1, "values must be 1-D, but got ", DescribeTensor(values));
  return Pad(values, ReadLevels(offsets), max_sequence_length, padding_value);
}

at::Tensor Jagged2DToDense(const at::Tensor& values, const at::Tensor& offsets,
                           int64_t max_sequence_length) {
  TORCH_CHECK(values.dim() == 2, "values must be 2-D, but got ", DescribeTensor(values));
  return Pad(values, ReadLevels(offsets), max_sequence_length, 0);
}

Jagged DenseToJagged(const at::Tensor& dense, at::TensorList x_offsets,
                     std::optional<int64_t> total_length) {
  return WithOffsets(DenseToJaggedForward(dense, x_offsets, total_length), x_offsets);
}

// Pads bags that are given by their lengths. The mask says which rows are not padding.
std::tuple<at::Tensor, std::optional<at::Tensor>> PackSegmentsV2(const at::Tensor& t_in,
                                                                 const at::Tensor& lengths,
                                                                 int64_t max_length, bool pad_minf,
                                                                 bool return_presence_mask) {
  TORCH_CHECK(!pad_minf || t_in.is_floating_point(),
              "pad_minf needs floating-point values, but got ", DescribeTensor(t_in));
  const Levels levels = {OffsetsOf(ReadIntegers(lengths, "lengths"), "lengths")};
  const at::Tensor packed =
      Pad(t_in, levels, max_length, pad_minf ? -std::numeric_limits<double>::infinity() : 0.0);
  if (!return_presence_mask) return {packed, std::nullopt};
  return {packed, Pad(NewHostTensor({t_in.size(0)}, at::kBool).fill_(true), levels, max_length, 0)};
}

at::Tensor PackSegments(const at::Tensor& t_in, const at::Tensor& lengths, int64_t max_length) {
  return std::get<0>(PackSegmentsV2(t_in, lengths, max_length, /*pad_minf=*/false,
                                    /*return_presence_mask=*/false));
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
  m.def("pack_segments(Tensor t_in, Tensor lengths, int max_length) -> Tensor");
  m.def(
      "pack_segments_v2(Tensor t_in, Tensor lengths, int max_length, bool pad_minf=False, "
      "bool return_presence_mask=False) -> (Tensor packed_segments, Tensor? presence_mask)");
}

TORCH_LIBRARY_IMPL(regraft_fbgemm, CompositeExplicitAutograd, m) {
  m.impl("jagged_to_padded_dense", &JaggedToPaddedDense);
  m.impl("jagged_to_padded_dense_forward", &JaggedToPaddedDense);
  m.impl("jagged_1d_to_dense", &Jagged1DToDense);
  m.impl("jagged_2d_to_dense", &Jagged2DToDense);
  m.impl("dense_to_jagged", &DenseToJagged);
  m.impl("dense_to_jagged_forward", &DenseToJaggedForward);
  m.impl("pack_segments", &PackSegments);
  m.impl("pack_segments_v2", &PackSegmentsV2);
}

}  // namespace

at::Tensor JaggedToPaddedDense(const at::Tensor& values, at::TensorList offsets,
                               at::IntArrayRef max_lengths, double padding_value) {
  return Pad(values, ReadLevels(offsets), max_lengths, padding_value);
}

at::Tensor DenseToJaggedForward(const at::Tensor& dense, at::TensorList x_offsets,
                                std::optional<int64_t> total_length) {
  const Levels levels = ReadLevels(x_offsets);
  const at::Tensor padded = ReadTensor(dense, "dense", std::ssize(levels) + 1);
  TORCH_CHECK(padded.size(0) == std::ssize(levels[0]) - 1, "the offsets describe ",
              levels[0].size() - 1, " bags, but dense is ", DescribeTensor(padded));
  const int64_t num_rows = total_length ? *total_length : std::ranges::max(levels.back());
  TORCH_CHECK(num_rows >= 0, "the total length is negative: ", num_rows);
  at::DimVector sizes = {num_rows};
  sizes.append(padded.sizes().begin() + std::ssize(levels) + 1, padded.sizes().end());
  at::Tensor rows = NewHostTensor(sizes, padded.scalar_type()).zero_();
  if (padded.numel() == 0) return rows;

  const int64_t row_bytes = RowBytes(rows);
  VisitRuns(levels, padded.sizes().slice(1, levels.size()), num_rows,
            [&](int64_t jagged_row, int64_t dense_row, int64_t count) {
              CopyRows(padded.const_data_ptr(), dense_row, rows.mutable_data_ptr(), jagged_row,
                       count, row_bytes);
            });
  return rows;
}

Jagged WithOffsets(at::Tensor values, at::TensorList offsets) {
  std::vector<at::Tensor> copies;
  for (const at::Tensor& level : offsets) copies.push_back(level.clone());
  return {std::move(values), std::move(copies)};
}

}  // namespace regraft::operators
