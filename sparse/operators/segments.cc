// Operators that sum, number and reorder the segments of a vector.

#include <cstdint>
#include <limits>
#include <numeric>
#include <optional>
#include <tuple>
#include <utility>
#include <vector>

#include "ATen/core/Tensor.h"
#include "ATen/ops/sum.h"
#include "absl/types/span.h"
#include "regraft/sparse/host_tensor.h"
#include "sparse/operators/arguments.h"
#include "torch/library.h"

namespace regraft::operators {
namespace {

// 0 and then every running sum of `terms`.
std::vector<int64_t> RunningSums(absl::Span<const int64_t> terms) {
  std::vector<int64_t> sums(terms.size() + 1);
  for (size_t i = 0; i < terms.size(); ++i) sums[i + 1] = CheckedAdd(sums[i], terms[i]);
  return sums;
}

// Offsets from lengths, for a vector or for each row of a matrix.
at::Tensor CompleteCumsum(const at::Tensor& t_in) {
  if (t_in.dim() != 2) {
    return WriteIntegers(RunningSums(ReadIntegers(t_in, "t_in")), {t_in.numel() + 1},
                         t_in.scalar_type());
  }
  const std::vector<int64_t> terms = ReadIntegers(t_in, "t_in", 2);
  const int64_t columns = t_in.size(1);
  CheckRoomForIntegers(t_in.size(0), columns + 1);
  std::vector<int64_t> sums;
  sums.reserve(terms.size() + t_in.size(0));
  for (int64_t row = 0; row < t_in.size(0); ++row) {
    const auto row_sums = RunningSums(absl::MakeSpan(terms).subspan(row * columns, columns));
    sums.insert(sums.end(), row_sums.begin(), row_sums.end());
  }
  return WriteIntegers(sums, {t_in.size(0), columns + 1}, t_in.scalar_type());
}

// Unlike the complete sum, these two run on from one row into the next.
template <bool kInclusive>
at::Tensor Cumsum(const at::Tensor& t_in) {
  const std::vector<int64_t> sums = RunningSums(ReadIntegers(t_in, "t_in", t_in.dim()));
  return WriteIntegers(absl::MakeSpan(sums).subspan(kInclusive ? 1 : 0, t_in.numel()), t_in.sizes(),
                       t_in.scalar_type());
}

// Each value's position in its bag. The last bag runs to `range_size`.
at::Tensor OffsetsRange(const at::Tensor& offsets, int64_t range_size) {
  TORCH_CHECK(range_size >= 0, "range_size is negative: ", range_size);
  if (range_size == 0 && ReadIntegers(offsets, "offsets").empty()) return offsets.clone();
  std::vector<int64_t> bounds = ReadOffsets(offsets, "offsets", range_size);
  TORCH_CHECK(bounds.front() == 0, "offsets must start at 0, but start at ", bounds.front());
  bounds.push_back(range_size);
  CheckRoomForIntegers(range_size);
  std::vector<int64_t> positions(range_size);
  for (size_t i = 1; i < bounds.size(); ++i) {
    std::iota(positions.begin() + bounds[i - 1], positions.begin() + bounds[i], int64_t{0});
  }
  return WriteIntegers(positions, {range_size}, offsets.scalar_type());
}

// Sum i covers `values` from `csr_seg[i] * batch_size` to `csr_seg[i + 1] * batch_size`.
at::Tensor SegmentSumCsr(int64_t batch_size, const at::Tensor& csr_seg, const at::Tensor& values) {
  const at::Tensor terms = ReadTensor(values, "values");
  TORCH_CHECK(terms.dim() == 1, "values must be 1-D, but got ", DescribeTensor(terms));
  TORCH_CHECK(batch_size >= 0, "batch_size is negative: ", batch_size);
  const std::vector<int64_t> bounds = ReadOffsets(
      csr_seg, "csr_seg",
      batch_size == 0 ? std::numeric_limits<int64_t>::max() : terms.numel() / batch_size);
  const int64_t num_sums = std::ssize(bounds) - 1;
  if (!IsIndexType(terms.scalar_type())) {
    at::Tensor sums = NewHostTensor({num_sums}, terms.scalar_type());
    for (int64_t i = 0; i < num_sums; ++i) {
      sums[i] = at::sum(terms.slice(0, bounds[i] * batch_size, bounds[i + 1] * batch_size));
    }
    return sums;
  }
  const std::vector<int64_t> integers = ReadIntegers(terms, "values");
  std::vector<int64_t> sums(num_sums);
  for (int64_t i = 0; i < num_sums; ++i) {
    sums[i] =
        std::accumulate(integers.begin() + bounds[i] * batch_size,
                        integers.begin() + bounds[i + 1] * batch_size, int64_t{0}, CheckedAdd);
  }
  return WriteIntegers(sums, {num_sums}, terms.scalar_type());
}

// Lengths, values and weights.
using SparseData = std::tuple<at::Tensor, at::Tensor, std::optional<at::Tensor>>;

// Takes the blocks `picks` out of jagged data, where a block is `block_size` consecutive bags.
class BlockGather {
 public:
  // Each of `picks` must be a block that `lengths` has.
  BlockGather(const std::vector<int64_t>& lengths, int64_t block_size,
              absl::Span<const int64_t> picks) {
    for (size_t i = 0; i < lengths.size(); ++i) {
      TORCH_CHECK(lengths[i] >= 0, "lengths[", i, "] is negative: ", lengths[i]);
    }
    const std::vector<int64_t> offsets = RunningSums(lengths);
    num_input_rows_ = offsets.back();
    CheckRoomForIntegers(std::ssize(picks), block_size);
    lengths_.reserve(picks.size() * block_size);
    runs_.reserve(picks.size());
    for (const int64_t pick : picks) {
      const int64_t first = pick * block_size;
      const int64_t end = first + block_size;
      lengths_.insert(lengths_.end(), lengths.begin() + first, lengths.begin() + end);
      runs_.push_back({.first = offsets[first], .count = offsets[end] - offsets[first]});
      num_output_rows_ = CheckedAdd(num_output_rows_, runs_.back().count);
    }
  }

  // `expected_size` is the caller's claim about the number of values that come out.
  SparseData Apply(at::IntArrayRef lengths_shape, at::ScalarType lengths_dtype,
                   const at::Tensor& values, const std::optional<at::Tensor>& weights,
                   std::optional<int64_t> expected_size) const {
    TORCH_CHECK(expected_size.value_or(num_output_rows_) == num_output_rows_,
                "the chosen lengths add up to ", num_output_rows_, ", not to the given ",
                *expected_size);
    const bool weighted = weights.has_value() && weights->defined();
    return {WriteIntegers(lengths_, lengths_shape, lengths_dtype), Gather(values, "values"),
            weighted ? std::optional(Gather(*weights, "weights")) : std::nullopt};
  }

 private:
  struct Run {
    int64_t first;
    int64_t count;
  };

  at::Tensor Gather(const at::Tensor& tensor, const char* name) const {
    const at::Tensor rows = ReadTensor(tensor, name);
    // More is allowed, since traces pad empty values.
    TORCH_CHECK(rows.size(0) >= num_input_rows_, "lengths add up to ", num_input_rows_,
                ", but there are only ", rows.size(0), " ", name);
    at::DimVector sizes(rows.sizes());
    sizes[0] = num_output_rows_;
    at::Tensor result = NewHostTensor(sizes, rows.scalar_type());
    const int64_t row_bytes = RowBytes(rows);
    int64_t next = 0;
    for (const Run run : runs_) {
      CopyRows(rows.const_data_ptr(), run.first, result.mutable_data_ptr(), next, run.count,
               row_bytes);
      next += run.count;
    }
    return result;
  }

  std::vector<int64_t> lengths_;
  std::vector<Run> runs_;
  int64_t num_input_rows_ = 0;
  int64_t num_output_rows_ = 0;
};

// Reorders the keys of `lengths`, which is [keys, batch].
SparseData Permute2D(const at::Tensor& permute, const at::Tensor& lengths, const at::Tensor& values,
                     const std::optional<at::Tensor>& weights,
                     std::optional<int64_t> permuted_lengths_sum) {
  const std::vector<int64_t> all_lengths = ReadIntegers(lengths, "lengths", 2);
  const std::vector<int64_t> keys = ReadIndices(permute, "permute", lengths.size(0));
  return BlockGather(all_lengths, lengths.size(1), keys)
      .Apply({std::ssize(keys), lengths.size(1)}, lengths.scalar_type(), values, weights,
             permuted_lengths_sum);
}

// The same with `lengths` flattened.
SparseData Permute2DInput1D(const at::Tensor& permute, const at::Tensor& lengths,
                            const at::Tensor& values, int64_t stride,
                            const std::optional<at::Tensor>& weights,
                            std::optional<int64_t> permuted_lengths_sum) {
  const std::vector<int64_t> all_lengths = ReadIntegers(lengths, "lengths");
  TORCH_CHECK(stride == 0 ? all_lengths.empty() : stride > 0 && lengths.numel() % stride == 0,
              lengths.numel(), " lengths do not divide into keys of stride ", stride);
  // A batch of no samples does not say how many keys it has.
  const int64_t num_keys =
      stride == 0 ? std::numeric_limits<int64_t>::max() : lengths.numel() / stride;
  const std::vector<int64_t> keys = ReadIndices(permute, "permute", num_keys);
  return BlockGather(all_lengths, stride, keys)
      .Apply({std::ssize(keys) * stride}, lengths.scalar_type(), values, weights,
             permuted_lengths_sum);
}

// Reorders single bags.
SparseData Permute1D(const at::Tensor& permute, const at::Tensor& lengths, const at::Tensor& values,
                     const std::optional<at::Tensor>& weights,
                     std::optional<int64_t> permuted_lengths_sum) {
  return Permute2DInput1D(permute, lengths, values, 1, weights, permuted_lengths_sum);
}

// Takes the samples `indices` from every key. TorchRec calls it only on a GPU, so only what was
// exported there has it. `offsets` says nothing that `lengths` does not.
std::vector<at::Tensor> KeyedJaggedIndexSelectDim1(const at::Tensor& values,
                                                   const at::Tensor& lengths,
                                                   const at::Tensor& /*offsets*/,
                                                   const at::Tensor& indices, int64_t batch_size,
                                                   const std::optional<at::Tensor>& weights,
                                                   std::optional<int64_t> selected_lengths_sum) {
  const std::vector<int64_t> all_lengths = ReadIntegers(lengths, "lengths");
  TORCH_CHECK(batch_size > 0 && lengths.numel() % batch_size == 0, lengths.numel(),
              " lengths do not divide into keys of batch size ", batch_size);
  const std::vector<int64_t> samples = ReadIndices(indices, "indices", batch_size);
  CheckRoomForIntegers(lengths.numel() / batch_size, std::ssize(samples));
  std::vector<int64_t> bags;
  for (int64_t first = 0; first < lengths.numel(); first += batch_size) {
    for (const int64_t sample : samples) bags.push_back(first + sample);
  }
  auto [new_lengths, new_values, new_weights] =
      BlockGather(all_lengths, 1, bags)
          .Apply({std::ssize(bags)}, lengths.scalar_type(), values, weights, selected_lengths_sum);
  std::vector<at::Tensor> result = {std::move(new_values), std::move(new_lengths)};
  if (new_weights) result.push_back(*std::move(new_weights));
  return result;
}

TORCH_LIBRARY_FRAGMENT(regraft_fbgemm, m) {
  m.def("asynchronous_complete_cumsum(Tensor t_in) -> Tensor");
  m.def("asynchronous_exclusive_cumsum(Tensor t_in) -> Tensor");
  m.def("asynchronous_inclusive_cumsum(Tensor t_in) -> Tensor");
  m.def("offsets_range(Tensor offsets, int range_size) -> Tensor");
  m.def("segment_sum_csr(int batch_size, Tensor csr_seg, Tensor values) -> Tensor");
  m.def(
      "permute_2D_sparse_data(Tensor permute, Tensor lengths, Tensor values, Tensor? weights=None, "
      "int? permuted_lengths_sum=None) -> (Tensor, Tensor, Tensor?)");
  m.def(
      "permute_2D_sparse_data_input1D(Tensor permute, Tensor lengths, Tensor values, int stride, "
      "Tensor? weights=None, int? permuted_lengths_sum=None) -> (Tensor, Tensor, Tensor?)");
  m.def(
      "permute_1D_sparse_data(Tensor permute, Tensor lengths, Tensor values, Tensor? weights=None, "
      "int? permuted_lengths_sum=None) -> (Tensor, Tensor, Tensor?)");
  m.def(
      "keyed_jagged_index_select_dim1(Tensor values, Tensor lengths, Tensor offsets, "
      "Tensor indices, int batch_size, Tensor? weights=None, int? selected_lengths_sum=None) "
      "-> Tensor[]");
}

TORCH_LIBRARY_IMPL(regraft_fbgemm, CompositeExplicitAutograd, m) {
  m.impl("asynchronous_complete_cumsum", &CompleteCumsum);
  m.impl("asynchronous_exclusive_cumsum", &Cumsum</*kInclusive=*/false>);
  m.impl("asynchronous_inclusive_cumsum", &Cumsum</*kInclusive=*/true>);
  m.impl("offsets_range", &OffsetsRange);
  m.impl("segment_sum_csr", &SegmentSumCsr);
  m.impl("permute_2D_sparse_data", &Permute2D);
  m.impl("permute_2D_sparse_data_input1D", &Permute2DInput1D);
  m.impl("permute_1D_sparse_data", &Permute1D);
  m.impl("keyed_jagged_index_select_dim1", &KeyedJaggedIndexSelectDim1);
}

}  // namespace
}  // namespace regraft::operators
