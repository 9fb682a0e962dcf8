// Operators that rearrange pooled embeddings, which are [batch, columns].

#include <cstdint>
#include <string>
#include <tuple>
#include <utility>
#include <vector>

#include "ATen/core/Tensor.h"
#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "regraft/sparse/host_tensor.h"
#include "regraft/sparse/key_list.h"
#include "sparse/operators/arguments.h"
#include "torch/library.h"

namespace regraft::operators {
namespace {

using NameLists = std::vector<std::vector<std::string>>;
using WidthLists = std::vector<std::vector<int64_t>>;

// A row of FBGEMM's `permutes`: some columns of an input, and their place in an output.
struct Move {
  int64_t input;
  int64_t output;
  int64_t from;
  int64_t to;
  int64_t width;
};

// A row has a sixth field, which only the backward pass reads.
constexpr int64_t kMoveFields = 6;

bool Within(int64_t first, int64_t count, int64_t size) {
  return first >= 0 && count >= 0 && first <= size && count <= size - first;
}

std::vector<at::Tensor> ReadMatrices(at::TensorList pooled_embs) {
  TORCH_CHECK(!pooled_embs.empty(), "pooled_embs must not be empty");
  std::vector<at::Tensor> matrices;
  for (const at::Tensor& tensor : pooled_embs) {
    const at::Tensor& matrix = matrices.emplace_back(ReadTensor(tensor, "pooled_embs", 2));
    TORCH_CHECK(matrix.dim() == 2 && matrix.size(0) == matrices[0].size(0) &&
                    matrix.dtype() == matrices[0].dtype(),
                "pooled_embs must be matrices of one batch size and dtype, but got ",
                DescribeTensor(matrices[0]), " and ", DescribeTensor(matrix));
  }
  return matrices;
}

// Columns that no move writes are zero.
std::vector<at::Tensor> ApplyMoves(absl::Span<const at::Tensor> inputs,
                                   absl::Span<const Move> moves, at::IntArrayRef output_widths) {
  const int64_t batch_size = inputs[0].size(0);
  const int64_t bytes = inputs[0].element_size();
  std::vector<at::Tensor> outputs;
  for (const int64_t width : output_widths) {
    outputs.push_back(NewHostTensor({batch_size, width}, inputs[0].scalar_type()).zero_());
  }
  for (const Move move : moves) {
    TORCH_CHECK(
        Within(move.input, 1, std::ssize(inputs)) && Within(move.output, 1, std::ssize(outputs)),
        "cannot move columns from input ", move.input, " of ", inputs.size(), " to output ",
        move.output, " of ", outputs.size());
    const int64_t from_width = inputs[move.input].size(1);
    const int64_t to_width = output_widths[move.output];
    TORCH_CHECK(Within(move.from, move.width, from_width) && Within(move.to, move.width, to_width),
                "cannot move ", move.width, " columns from column ", move.from, " of ", from_width,
                " to column ", move.to, " of ", to_width);
    const void* const from = inputs[move.input].const_data_ptr();
    void* const to = outputs[move.output].mutable_data_ptr();
    for (int64_t row = 0; row < batch_size && move.width > 0; ++row) {
      CopyRows(from, row * from_width + move.from, to, row * to_width + move.to, move.width, bytes);
    }
  }
  return outputs;
}

void CheckWidths(absl::Span<const at::Tensor> inputs, absl::Span<const int64_t> widths) {
  TORCH_CHECK(widths.size() == inputs.size(), "expected ", widths.size(), " pooled_embs, but got ",
              inputs.size());
  for (size_t i = 0; i < inputs.size(); ++i) {
    TORCH_CHECK(inputs[i].size(1) == widths[i], "pooled_embs[", i, "] must have ", widths[i],
                " columns, but is ", DescribeTensor(inputs[i]));
  }
}

// `out_shapes` repeats `out_lengths` for the GPU's sake.
std::vector<at::Tensor> PermuteMultiEmbedding(at::TensorList pooled_embs,
                                              const at::Tensor& permutes,
                                              const at::Tensor& in_shapes,
                                              const at::Tensor& /*out_shapes*/,
                                              at::IntArrayRef out_lengths) {
  const std::vector<at::Tensor> inputs = ReadMatrices(pooled_embs);
  CheckWidths(inputs, ReadIntegers(in_shapes, "in_shapes"));
  const std::vector<int64_t> fields = ReadIntegers(permutes, "permutes", 2);
  TORCH_CHECK(permutes.size(1) == kMoveFields, "permutes must have ", kMoveFields,
              " columns, but is ", DescribeTensor(permutes));
  std::vector<Move> moves;
  moves.reserve(permutes.size(0));
  for (size_t i = 0; i < fields.size(); i += kMoveFields) {
    moves.push_back({fields[i], fields[i + 1], fields[i + 2], fields[i + 3], fields[i + 4]});
  }
  return ApplyMoves(inputs, moves, out_lengths);
}

std::vector<at::Tensor> PermuteMultiEmbeddingFunction(at::TensorList pooled_embs,
                                                      const at::Tensor& permutes,
                                                      const at::Tensor& in_shapes,
                                                      const at::Tensor& out_shapes,
                                                      at::IntArrayRef out_lengths, bool reverse) {
  TORCH_CHECK(!reverse, "reverse=True is the backward pass; export the model for inference");
  return PermuteMultiEmbedding(pooled_embs, permutes, in_shapes, out_shapes, out_lengths);
}

struct RegroupPlan {
  std::vector<Move> moves;
  std::vector<int64_t> input_widths;
  std::vector<int64_t> output_widths;
};

RegroupPlan PlanRegroup(const NameLists& keys, const WidthLists& lengths, const NameLists& groups) {
  TORCH_CHECK(keys.size() == lengths.size(), "there are ", lengths.size(), " lists of lengths for ",
              keys.size(), " lists of keys");
  RegroupPlan plan;
  std::vector<std::string> names;
  std::vector<Move> sources;
  for (int64_t input = 0; input < std::ssize(keys); ++input) {
    TORCH_CHECK(keys[input].size() == lengths[input].size(), "input ", input, " has ",
                lengths[input].size(), " lengths for ", keys[input].size(), " keys");
    names.insert(names.end(), keys[input].begin(), keys[input].end());
    int64_t& width = plan.input_widths.emplace_back(0);
    for (const int64_t length : lengths[input]) {
      TORCH_CHECK(length >= 0, "input ", input, " has the negative length ", length);
      sources.push_back({.input = input, .from = width, .width = length});
      width = CheckedAdd(width, length);
    }
  }
  const KeyList all_keys = std::move(names);
  for (int64_t output = 0; output < std::ssize(groups); ++output) {
    int64_t& width = plan.output_widths.emplace_back(0);
    for (const std::string& key : groups[output]) {
      const absl::StatusOr<int64_t> k = all_keys.Locate(key);
      TORCH_CHECK(k.ok(), k.status().message());
      Move& move = plan.moves.emplace_back(sources[*k]);
      move.output = output;
      move.to = std::exchange(width, CheckedAdd(width, move.width));
    }
  }
  return plan;
}

std::vector<at::Tensor> RegroupKeyedTensor(at::TensorList pooled_embs, const NameLists& keys,
                                           const WidthLists& lengths, const NameLists& groups) {
  const std::vector<at::Tensor> inputs = ReadMatrices(pooled_embs);
  const RegroupPlan plan = PlanRegroup(keys, lengths, groups);
  CheckWidths(inputs, plan.input_widths);
  return ApplyMoves(inputs, plan.moves, plan.output_widths);
}

// The arguments of permute_multi_embedding, with 0 in the field for the backward pass.
std::tuple<at::Tensor, at::Tensor, at::Tensor, std::vector<int64_t>> KtRegroupArguments(
    const at::Tensor& /*embs*/, const NameLists& keys, const WidthLists& lengths,
    const NameLists& groups) {
  const RegroupPlan plan = PlanRegroup(keys, lengths, groups);
  std::vector<int64_t> fields;
  for (const Move& move : plan.moves) {
    fields.insert(fields.end(), {move.input, move.output, move.from, move.to, move.width, 0});
  }
  return {WriteIntegers(fields, {std::ssize(plan.moves), kMoveFields}, at::kInt),
          WriteIntegers(plan.input_widths, {std::ssize(plan.input_widths)}, at::kInt),
          WriteIntegers(plan.output_widths, {std::ssize(plan.output_widths)}, at::kInt),
          plan.output_widths};
}

// Reorders the features whose columns `offset_dim_list` delimits. The inverses are for training.
at::Tensor PermutePooledEmbs(const at::Tensor& pooled_embs, const at::Tensor& offset_dim_list,
                             const at::Tensor& permute_list,
                             const at::Tensor& /*inv_offset_dim_list*/,
                             const at::Tensor& /*inv_permute_list*/) {
  const std::vector<at::Tensor> inputs = ReadMatrices(pooled_embs);
  const std::vector<int64_t> offsets =
      ReadOffsets(offset_dim_list, "offset_dim_list", inputs[0].size(1));
  std::vector<Move> moves;
  int64_t width = 0;
  for (const int64_t k : ReadIndices(permute_list, "permute_list", std::ssize(offsets) - 1)) {
    moves.push_back({.from = offsets[k], .to = width, .width = offsets[k + 1] - offsets[k]});
    width = CheckedAdd(width, moves.back().width);
  }
  TORCH_CHECK(width == inputs[0].size(1), "permute_list covers ", width, " columns of ",
              inputs[0].size(1));
  return ApplyMoves(inputs, moves, width)[0];
}

// Copies each pooled bag to the samples that share it.
std::vector<at::Tensor> GroupIndexSelectDim0(at::TensorList input_group,
                                             at::TensorList indices_group) {
  TORCH_CHECK(input_group.size() == indices_group.size(), "there are ", indices_group.size(),
              " vectors of indices for ", input_group.size(), " inputs");
  std::vector<at::Tensor> outputs;
  for (size_t g = 0; g < input_group.size(); ++g) {
    const at::Tensor input = ReadTensor(input_group[g], "input_group");
    const std::vector<int64_t> rows = ReadIndices(indices_group[g], "indices", input.size(0));
    at::DimVector sizes(input.sizes());
    sizes[0] = std::ssize(rows);
    void* const to = outputs.emplace_back(NewHostTensor(sizes, input.scalar_type())).data_ptr();
    const void* const from = input.const_data_ptr();
    const int64_t row_bytes = RowBytes(input);
    for (int64_t i = 0; i < std::ssize(rows); ++i) CopyRows(from, rows[i], to, i, 1, row_bytes);
  }
  return outputs;
}

TORCH_LIBRARY_FRAGMENT(regraft_fbgemm, m) {
  m.def(
      "permute_multi_embedding(Tensor[] pooled_embs, Tensor permutes, Tensor in_shapes, "
      "Tensor out_shapes, int[] out_lengths) -> Tensor[]");
  m.def(
      "permute_multi_embedding_function(Tensor[] pooled_embs, Tensor permutes, Tensor in_shapes, "
      "Tensor out_shapes, int[] out_lengths, bool reverse=False) -> Tensor[]");
  m.def(
      "regroup_keyed_tensor(Tensor[] pooled_embs, str[][] keys, int[][] lengths, str[][] groups) "
      "-> Tensor[]");
  m.def(
      "kt_regroup_arguments(Tensor embs, str[][] keys, int[][] lengths, str[][] groups) "
      "-> (Tensor, Tensor, Tensor, int[])");
  m.def(
      "permute_pooled_embs(Tensor pooled_embs, Tensor offset_dim_list, Tensor permute_list, "
      "Tensor inv_offset_dim_list, Tensor inv_permute_list) -> Tensor");
  m.def(
      "permute_pooled_embs_auto_grad(Tensor pooled_embs, Tensor offset_dim_list, "
      "Tensor permute_list, Tensor inv_offset_dim_list, Tensor inv_permute_list) -> Tensor");
  m.def("group_index_select_dim0(Tensor[] input_group, Tensor[] indices_group) -> Tensor[]");
}

TORCH_LIBRARY_IMPL(regraft_fbgemm, CompositeExplicitAutograd, m) {
  m.impl("permute_multi_embedding", &PermuteMultiEmbedding);
  m.impl("permute_multi_embedding_function", &PermuteMultiEmbeddingFunction);
  m.impl("regroup_keyed_tensor", &RegroupKeyedTensor);
  m.impl("kt_regroup_arguments", &KtRegroupArguments);
  m.impl("permute_pooled_embs", &PermutePooledEmbs);
  m.impl("permute_pooled_embs_auto_grad", &PermutePooledEmbs);
  m.impl("group_index_select_dim0", &GroupIndexSelectDim0);
}

}  // namespace
}  // namespace regraft::operators
