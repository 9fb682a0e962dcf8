// Operators that reorder the keys and bags of keyed jagged data.

#include <algorithm>
#include <cstdint>
#include <limits>
#include <optional>
#include <tuple>
#include <utility>
#include <vector>

#include "ATen/core/Tensor.h"
#include "absl/types/span.h"
#include "regraft/sparse/host_tensor.h"
#include "sparse/operators/arguments.h"
#include "torch/library.h"

namespace regraft::operators {
namespace {

// Lengths, values and weights.
using SparseData = std::tuple<at::Tensor, at::Tensor, std::optional<at::Tensor>>;

// Takes the blocks `picks` out of jagged data, where a block is `block_size` consecutive bags.
class BlockGather {
 public:
  // Each of `picks` must be a block that `lengths` has.
  BlockGather(const std::vector<int64_t>& lengths, int64_t block_size,
              absl::Span<const int64_t> picks) {
    const std::vector<int64_t> offsets = OffsetsOf(lengths, "lengths");
    CheckRoomForIntegers(std::ssize(picks), block_size);
    lengths_.reserve(picks.size() * block_size);
    runs_.reserve(picks.size());
    for (const int64_t pick : picks) {
      const int64_t first = pick * block_size;
      const int64_t end = first + block_size;
      lengths_.insert(lengths_.end(), lengths.begin() + first, lengths.begin() + end);
      runs_.push_back({.first = offsets[first], .count = offsets[end] - offsets[first]});
      num_output_rows_ = CheckedAdd(num_output_rows_, runs_.back().count);
      if (runs_.back().count > 0) num_input_rows_ = std::max(num_input_rows_, offsets[end]);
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
  at::Tensor Gather(const at::Tensor& tensor, const char* name) const {
    const at::Tensor rows = ReadTensor(tensor, name);
    // More is allowed, since traces pad empty values.
    TORCH_CHECK(rows.size(0) >= num_input_rows_, "the chosen bags end at ", num_input_rows_,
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
  int64_t num_input_rows_ = 0;  // Up to the last that is read.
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

// Turns a permutation of blocks into one of their elements. What no block covers is zero, where
// FBGEMM leaves it uninitialised.
at::Tensor ExpandIntoJaggedPermute(const at::Tensor& permute, const at::Tensor& input_offset,
                                   const at::Tensor& output_offset, int64_t output_size) {
  TORCH_CHECK(output_size >= 0, "output_size is negative: ", output_size);
  const std::vector<int64_t> from = ReadIntegers(input_offset, "input_offset");
  const std::vector<int64_t> to = ReadOffsets(output_offset, "output_offset", output_size);
  const std::vector<int64_t> blocks = ReadIndices(permute, "permute", std::ssize(from));
  TORCH_CHECK(from.size() == blocks.size() + 1 && to.size() == from.size(), "a permute of ",
              blocks.size(), " needs ", blocks.size() + 1, " offsets, but input_offset has ",
              from.size(), " and output_offset ", to.size());
  CheckRoomForIntegers(output_size);
  std::vector<int64_t> elements(output_size);
  for (size_t b = 0; b < blocks.size(); ++b) {
    for (int64_t i = to[b]; i < to[b + 1]; ++i)
      elements[i] = CheckedAdd(from[blocks[b]], i - to[b]);
  }
  return WriteIntegers(elements, {output_size}, input_offset.scalar_type());
}

TORCH_LIBRARY_FRAGMENT(regraft_fbgemm, m) {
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
  m.def(
      "expand_into_jagged_permute(Tensor permute, Tensor input_offset, Tensor output_offset, "
      "int output_size) -> Tensor");
}

TORCH_LIBRARY_IMPL(regraft_fbgemm, CompositeExplicitAutograd, m) {
  m.impl("permute_2D_sparse_data", &Permute2D);
  m.impl("permute_2D_sparse_data_input1D", &Permute2DInput1D);
  m.impl("permute_1D_sparse_data", &Permute1D);
  m.impl("keyed_jagged_index_select_dim1", &KeyedJaggedIndexSelectDim1);
  m.impl("expand_into_jagged_permute", &ExpandIntoJaggedPermute);
}

}  // namespace
}  // namespace regraft::operators
