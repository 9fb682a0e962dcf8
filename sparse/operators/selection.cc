// Operators that pick bags or rows by index.

#include <algorithm>
#include <cstdint>
#include <limits>
#include <optional>
#include <vector>

#include "ATen/core/Tensor.h"
#include "absl/types/span.h"
#include "regraft/sparse/host_tensor.h"
#include "sparse/operators/arguments.h"
#include "torch/library.h"

namespace regraft::operators {
namespace {

using Integers = absl::Span<const int64_t>;

// Bag i of the result, which `to` delimits, is read from where `from` has bag `picks[i]` start. The
// result stops after `output_rows`, and only the picks before that are checked. `to` starts at 0,
// never falls, and is one longer than `picks`.
at::Tensor SelectBags(const at::Tensor& values, Integers picks, Integers from, Integers to,
                      std::optional<int64_t> output_rows) {
  const at::Tensor rows = ReadTensor(values, "values");
  const int64_t num_rows = output_rows.value_or(to.back());
  TORCH_CHECK(num_rows >= 0 && num_rows <= to.back(), "num_dense_output_rows is ", num_rows,
              ", but the chosen bags have ", to.back(), " rows");
  at::DimVector sizes(rows.sizes());
  sizes[0] = num_rows;
  at::Tensor result = NewHostTensor(sizes, rows.scalar_type());
  const int64_t row_bytes = RowBytes(rows);
  for (size_t i = 0; to[i] < num_rows; ++i) {
    const int64_t count = std::min(to[i + 1], num_rows) - to[i];
    if (count == 0) continue;
    TORCH_CHECK(picks[i] >= 0 && picks[i] < std::ssize(from), "indices[", i, "] is ", picks[i],
                ", but there are ", from.size() - 1, " bags");
    const int64_t first = from[picks[i]];
    TORCH_CHECK(first >= 0 && count <= rows.size(0) - first, "bag ", picks[i], " needs ", count,
                " rows from row ", first, ", but there are only ", rows.size(0),
                "; the offsets or lengths must fit the values");
    CopyRows(rows.const_data_ptr(), first, result.mutable_data_ptr(), to[i], count, row_bytes);
  }
  return result;
}

// The values and the lengths of the bags `indices`.
std::vector<at::Tensor> JaggedIndexSelect(const at::Tensor& values, const at::Tensor& lengths,
                                          const at::Tensor& indices,
                                          std::optional<int64_t> num_dense_output_rows) {
  const std::vector<int64_t> all_lengths = ReadIntegers(lengths, "lengths");
  const std::vector<int64_t> from = OffsetsOf(all_lengths, "lengths");
  const std::vector<int64_t> picks = ReadIndices(indices, "indices", std::ssize(all_lengths));
  std::vector<int64_t> chosen(picks.size());
  std::ranges::transform(picks, chosen.begin(), [&](int64_t pick) { return all_lengths[pick]; });
  return {SelectBags(values, picks, from, RunningSums(chosen), num_dense_output_rows),
          WriteIntegers(chosen, {std::ssize(chosen)}, lengths.scalar_type())};
}

// Both vectors of offsets lack their leading 0.
at::Tensor JaggedIndexSelect2D(const at::Tensor& values, const at::Tensor& indices,
                               const at::Tensor& input_offsets, const at::Tensor& output_offsets,
                               std::optional<int64_t> num_dense_output_rows) {
  const std::vector<int64_t> picks = ReadIntegers(indices, "indices");
  std::vector<int64_t> from = ReadIntegers(input_offsets, "input_offsets");
  std::vector<int64_t> to;
  if (output_offsets.numel() > 0) {
    to = ReadOffsets(output_offsets, "output_offsets", std::numeric_limits<int64_t>::max());
  }
  TORCH_CHECK(to.size() <= picks.size(), "there are ", picks.size(), " indices for ", to.size(),
              " output_offsets");
  from.insert(from.begin(), 0);
  to.insert(to.begin(), 0);
  return SelectBags(values, absl::MakeSpan(picks).first(to.size() - 1), from, to,
                    num_dense_output_rows);
}

at::Tensor JaggedIndexSelect2DSized(const at::Tensor& values, const at::Tensor& indices,
                                    const at::Tensor& input_offsets,
                                    const at::Tensor& output_offsets,
                                    int64_t num_dense_output_rows) {
  return JaggedIndexSelect2D(values, indices, input_offsets, output_offsets, num_dense_output_rows);
}

// Picks rows from several tables, which lie flattened one after another in `inputs`. The result is
// flat too: table by table, or with `by_sample` the first pick of every table, then the second.
at::Tensor BatchIndexSelect(const at::Tensor& inputs, const at::Tensor& indices,
                            at::IntArrayRef counts, at::IntArrayRef rows, at::IntArrayRef columns,
                            bool by_sample) {
  const at::Tensor tables = ReadTensor(inputs, "inputs");
  if (tables.numel() == 0) return NewHostTensor({0}, tables.scalar_type());
  const std::vector<int64_t> picks = ReadIntegers(indices, "indices");
  TORCH_CHECK(rows.size() == counts.size() && columns.size() == counts.size(),
              "input_num_indices, input_rows and input_columns must be as long, but are ", counts,
              ", ", rows, " and ", columns);
  int64_t num_picks = 0, input_size = 0, output_size = 0, sample_width = 0;
  for (size_t t = 0; t < counts.size(); ++t) {
    TORCH_CHECK(counts[t] >= 0 && rows[t] >= 0 && columns[t] >= 0, "input ", t,
                " has a negative size");
    TORCH_CHECK(!by_sample || counts[t] == counts[0],
                "permute_output_dim_0_1 needs as many indices for each input, but got ", counts);
    num_picks = CheckedAdd(num_picks, counts[t]);
    input_size = CheckedAdd(input_size, CheckedMultiply(rows[t], columns[t]));
    output_size = CheckedAdd(output_size, CheckedMultiply(counts[t], columns[t]));
    sample_width = CheckedAdd(sample_width, columns[t]);
  }
  TORCH_CHECK(num_picks == std::ssize(picks), "input_num_indices add up to ", num_picks,
              ", but there are ", picks.size(), " indices");
  TORCH_CHECK(input_size == tables.numel(), "input_rows and input_columns describe ", input_size,
              " elements, but inputs is ", DescribeTensor(tables));

  at::Tensor result = NewHostTensor({output_size}, tables.scalar_type());
  int64_t next = 0, from = 0, to = 0;
  for (size_t t = 0; t < counts.size(); ++t) {
    const int64_t step = by_sample ? sample_width : columns[t];
    for (int64_t i = 0; i < counts[t]; ++i, ++next) {
      TORCH_CHECK(picks[next] >= 0 && picks[next] < rows[t], "indices[", next, "] is ", picks[next],
                  ", outside [0, ", rows[t], ")");
      CopyRows(tables.const_data_ptr(), from + picks[next] * columns[t], result.mutable_data_ptr(),
               to + i * step, columns[t], tables.element_size());
    }
    from += rows[t] * columns[t];
    to += by_sample ? columns[t] : counts[t] * columns[t];
  }
  return result;
}

at::Tensor BatchIndexSelectTensor(const at::Tensor& inputs, const at::Tensor& indices,
                                  const at::Tensor& counts, const at::Tensor& rows,
                                  const at::Tensor& columns, bool by_sample) {
  return BatchIndexSelect(inputs, indices, ReadIntegers(counts, "input_num_indices"),
                          ReadIntegers(rows, "input_rows"), ReadIntegers(columns, "input_columns"),
                          by_sample);
}

at::Tensor Longs(at::IntArrayRef integers) {
  return WriteIntegers(integers, {std::ssize(integers)}, at::kLong);
}

// What decomposing makes of the last two. The results after the first are for the backward pass.
std::vector<at::Tensor> BatchIndexSelectForward(const at::Tensor& inputs, const at::Tensor& indices,
                                                at::IntArrayRef counts, at::IntArrayRef rows,
                                                at::IntArrayRef columns, bool by_sample) {
  return {BatchIndexSelect(inputs, indices, counts, rows, columns, by_sample),
          Longs(counts),
          Longs(rows),
          Longs(columns),
          Longs(counts),
          Longs(inputs.numel())};
}

std::vector<at::Tensor> BatchIndexSelectTensorForward(const at::Tensor& inputs,
                                                      const at::Tensor& indices,
                                                      const at::Tensor& counts,
                                                      const at::Tensor& rows,
                                                      const at::Tensor& columns, bool by_sample) {
  return {BatchIndexSelectTensor(inputs, indices, counts, rows, columns, by_sample),
          Longs(inputs.numel())};
}

TORCH_LIBRARY_FRAGMENT(regraft_fbgemm, m) {
  m.def(
      "jagged_index_select(Tensor values, Tensor lengths, Tensor indices, "
      "int? num_dense_output_rows=None) -> Tensor[]");
  m.def(
      "jagged_index_select_2d_forward(Tensor values, Tensor indices, Tensor input_offsets, "
      "Tensor output_offsets, int num_dense_output_rows) -> Tensor");
  m.def(
      "jagged_index_select_2d_forward_v2(Tensor values, Tensor indices, Tensor input_offsets, "
      "Tensor output_offsets, int? num_dense_output_rows=None) -> Tensor");
  m.def(
      "batch_index_select_dim0(Tensor inputs, Tensor indices, int[] input_num_indices, "
      "int[] input_rows, int[] input_columns, bool permute_output_dim_0_1=False) -> Tensor");
  m.def(
      "batch_index_select_dim0_forward_cpu_impl(Tensor inputs, Tensor indices, "
      "int[] input_num_indices, int[] input_rows, int[] input_columns, "
      "bool permute_output_dim_0_1) -> Tensor[]");
  m.def(
      "batch_index_select_dim0_tensor(Tensor inputs, Tensor indices, Tensor input_num_indices, "
      "Tensor input_rows, Tensor input_columns, bool permute_output_dim_0_1=False) -> Tensor");
  m.def(
      "batch_index_select_dim0_tensor_forward_cpu_impl(Tensor inputs, Tensor indices, "
      "Tensor input_num_indices, Tensor input_rows, Tensor input_columns, "
      "bool permute_output_dim_0_1) -> Tensor[]");
}

TORCH_LIBRARY_IMPL(regraft_fbgemm, CompositeExplicitAutograd, m) {
  m.impl("jagged_index_select", &JaggedIndexSelect);
  m.impl("jagged_index_select_2d_forward", &JaggedIndexSelect2DSized);
  m.impl("jagged_index_select_2d_forward_v2", &JaggedIndexSelect2D);
  m.impl("batch_index_select_dim0", &BatchIndexSelect);
  m.impl("batch_index_select_dim0_forward_cpu_impl", &BatchIndexSelectForward);
  m.impl("batch_index_select_dim0_tensor", &BatchIndexSelectTensor);
  m.impl("batch_index_select_dim0_tensor_forward_cpu_impl", &BatchIndexSelectTensorForward);
}

}  // namespace
}  // namespace regraft::operators
