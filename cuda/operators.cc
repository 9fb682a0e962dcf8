#include "regraft/cuda/operators.h"

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <tuple>
#include <utility>
#include <vector>

#include "ATen/core/Tensor.h"
#include "absl/base/no_destructor.h"
#include "cuda/operator_call.h"
#include "regraft/cuda/copies.h"
#include "regraft/cuda/gpu.h"
#include "regraft/cuda/offsets.h"
#include "regraft/cuda/torch_stream.h"
#include "regraft/sparse/host_tensor.h"
#include "torch/library.h"

namespace regraft::cuda {
namespace {

using at::Tensor;
using Tensors = std::vector<Tensor>;
using NameLists = std::vector<std::vector<std::string>>;
using WidthLists = std::vector<std::vector<int64_t>>;

// Only the complete sum starts again at each row.
template <Sums kSums>
Tensor Cumsum(TorchStream& stream, const Tensor& t_in) {
  constexpr bool kComplete = kSums == Sums::kComplete;
  TORCH_CHECK(IsPlainTensor(t_in) && IsIndexType(t_in.scalar_type()) &&
                  (!kComplete || t_in.dim() == 1 || t_in.dim() == 2),
              "t_in must be a ", kComplete ? "1-D or 2-D " : "",
              "tensor of int32 or int64, but got ", DescribeTensor(t_in));
  const Tensor terms = t_in.to(stream.device()).contiguous();
  const int64_t rows = kComplete && terms.dim() == 2 ? terms.size(0) : 1;
  const int64_t columns = kComplete ? terms.size(-1) : terms.numel();
  at::DimVector sizes(terms.sizes());
  if (kComplete) ++sizes.back();
  Tensor sums = stream.NewTensor(sizes, terms.scalar_type());
  ThrowIfError(RunningSums({terms.const_data_ptr(), terms.scalar_type() == at::kLong}, rows,
                           columns, kSums, sums.mutable_data_ptr(), stream));
  return sums;
}

// Lengths, values and weights.
using SparseData = std::tuple<Tensor, Tensor, std::optional<Tensor>>;

// Without a stride, `lengths` is [keys, batch].
SparseData Permute(TorchStream& stream, const Tensor& permute, const Tensor& lengths,
                   const Tensor& values, std::optional<int64_t> stride,
                   const std::optional<Tensor>& weights, std::optional<int64_t> lengths_sum) {
  Tensors inputs = {ReadData(values, "values", stream)};
  if (weights && weights->defined()) inputs.push_back(ReadData(*weights, "weights", stream));
  const Tensor picks = permute.cpu();
  const Tensor host_lengths = lengths.cpu();
  const c10::IValue hollow_weights = inputs.size() == 2 ? Hollow(inputs[1]) : c10::IValue();
  const std::vector<c10::IValue> rehearsed =
      stride ? Rehearse("regraft_fbgemm::permute_2D_sparse_data_input1D",
                        {picks, host_lengths, Hollow(values), *stride, hollow_weights, lengths_sum})
             : Rehearse("regraft_fbgemm::permute_2D_sparse_data",
                        {picks, host_lengths, Hollow(values), hollow_weights, lengths_sum});

  Tensors outputs;
  std::vector<JaggedCopy> copies;
  for (const Tensor& input : inputs) {
    const at::IntArrayRef hollow_sizes = rehearsed[1 + outputs.size()].toTensor().sizes();
    outputs.push_back(stream.NewTensor(hollow_sizes.slice(0, input.dim()), input.scalar_type()));
    copies.push_back({input.const_data_ptr(), outputs.back().mutable_data_ptr(), RowBytes(input)});
  }
  ThrowIfError(PermuteKeys(ToIntegers(host_lengths), stride ? *stride : lengths.size(1),
                           ToIntegers(picks), copies, stream));
  // Nothing else has the host's copy, and CUDA has read pageable memory by the time it returns.
  return {rehearsed[0].toTensor().to(at::device(stream.device()), /*non_blocking=*/true),
          outputs[0], outputs.size() == 2 ? std::optional(outputs[1]) : std::nullopt};
}

SparseData Permute2D(TorchStream& stream, const Tensor& permute, const Tensor& lengths,
                     const Tensor& values, const std::optional<Tensor>& weights,
                     std::optional<int64_t> lengths_sum) {
  return Permute(stream, permute, lengths, values, std::nullopt, weights, lengths_sum);
}

SparseData Permute2DInput1D(TorchStream& stream, const Tensor& permute, const Tensor& lengths,
                            const Tensor& values, int64_t stride,
                            const std::optional<Tensor>& weights,
                            std::optional<int64_t> lengths_sum) {
  return Permute(stream, permute, lengths, values, stride, weights, lengths_sum);
}

SparseData Permute1D(TorchStream& stream, const Tensor& permute, const Tensor& lengths,
                     const Tensor& values, const std::optional<Tensor>& weights,
                     std::optional<int64_t> lengths_sum) {
  return Permute(stream, permute, lengths, values, 1, weights, lengths_sum);
}

// What the CPU's operators pad an empty bag with.
Tensor PaddingElement(at::ScalarType dtype, const c10::IValue& padding_value) {
  const Tensor none = NewHostTensor(0, dtype);
  const Tensor offsets = NewHostTensor(2, at::kLong).zero_();
  const std::vector<c10::IValue> padded =
      padding_value.isInt()
          ? Rehearse("regraft_fbgemm::jagged_1d_to_dense", {none, offsets, 1, padding_value})
          : Rehearse("regraft_fbgemm::jagged_to_padded_dense",
                     {none, Tensors{offsets}, std::vector<int64_t>{1}, padding_value});
  return padded[0].toTensor();
}

template <typename Number>
Tensor Pad(TorchStream& stream, const Tensor& values, at::TensorList offsets,
           at::IntArrayRef max_lengths, Number padding_value) {
  const Tensor rows = ReadData(values, "values", stream);
  Tensors levels;
  for (const Tensor& level : offsets) levels.push_back(level.cpu());
  const Tensor hollow = Rehearse("regraft_fbgemm::jagged_to_padded_dense",
                                 {Hollow(rows), levels, max_lengths, 0.0})[0]
                            .toTensor();
  Tensor dense = stream.NewTensor(hollow.sizes().slice(0, hollow.dim() - 1), rows.scalar_type());

  const Tensor element = PaddingElement(rows.scalar_type(), padding_value);
  Padding padding{
      .values = rows.const_data_ptr(),
      // Not RowBytes, since there is padding to write even if there are no rows.
      .row_bytes = c10::multiply_integers(rows.sizes().slice(1)) * rows.element_size(),
      .max_lengths = {max_lengths.data(), max_lengths.size()},
      .element = {static_cast<const std::byte*>(element.const_data_ptr()), element.nbytes()}};
  for (const Tensor& level : levels) padding.offsets.push_back(ToIntegers(level));
  ThrowIfError(PadJagged(padding, dense.mutable_data_ptr(), stream));
  return dense;
}

Tensor Jagged1DToDense(TorchStream& stream, const Tensor& values, const Tensor& offsets,
                       int64_t max_sequence_length, int64_t padding_value) {
  TORCH_CHECK(values.dim() == 1, "values must be 1-D, but got ", DescribeTensor(values));
  return Pad(stream, values, offsets, max_sequence_length, padding_value);
}

Tensor Jagged2DToDense(TorchStream& stream, const Tensor& values, const Tensor& offsets,
                       int64_t max_sequence_length) {
  TORCH_CHECK(values.dim() == 2, "values must be 2-D, but got ", DescribeTensor(values));
  return Pad(stream, values, offsets, max_sequence_length, int64_t{0});
}

// Stand-ins with no samples.
Tensors HollowMatrices(at::TensorList pooled_embs) {
  Tensors hollow;
  for (const Tensor& matrix : pooled_embs) {
    TORCH_CHECK(IsPlainTensor(matrix) && matrix.dim() == 2 &&
                    matrix.size(0) == pooled_embs[0].size(0) &&
                    matrix.dtype() == pooled_embs[0].dtype(),
                "pooled_embs must be matrices of one batch size and dtype, but got ",
                DescribeTensor(pooled_embs[0]), " and ", DescribeTensor(matrix));
    hollow.push_back(NewHostTensor({0, matrix.size(1)}, matrix.scalar_type()));
  }
  return hollow;
}

Tensors ApplyMoves(TorchStream& stream, at::TensorList pooled_embs,
                   std::vector<Regrouping::Move> moves, at::IntArrayRef widths) {
  Regrouping regrouping{.moves = std::move(moves),
                        .batch = pooled_embs[0].size(0),
                        .element_bytes = pooled_embs[0].element_size()};
  Tensors inputs;
  for (const Tensor& matrix : pooled_embs) {
    inputs.push_back(ReadData(matrix, "pooled_embs", stream));
    regrouping.inputs.push_back({inputs.back().const_data_ptr(), matrix.size(1)});
  }
  Tensors outputs;
  for (const int64_t width : widths) {
    outputs.push_back(stream.NewTensor({regrouping.batch, width}, inputs[0].scalar_type()));
    regrouping.outputs.push_back({outputs.back().mutable_data_ptr(), width});
  }
  ThrowIfError(Regroup(regrouping, stream));
  return outputs;
}

Tensors PermuteMultiEmbedding(TorchStream& stream, at::TensorList pooled_embs,
                              const Tensor& permutes, const Tensor& in_shapes,
                              const Tensor& out_shapes, at::IntArrayRef out_lengths) {
  const Tensor table = permutes.cpu();
  Rehearse("regraft_fbgemm::permute_multi_embedding",
           {HollowMatrices(pooled_embs), table, in_shapes.cpu(), out_shapes, out_lengths});
  const std::vector<int64_t> fields = ToIntegers(table);
  std::vector<Regrouping::Move> moves;
  for (size_t i = 0; i < fields.size(); i += table.size(1)) {
    moves.push_back({fields[i], fields[i + 1], fields[i + 2], fields[i + 3], fields[i + 4]});
  }
  return ApplyMoves(stream, pooled_embs, std::move(moves), out_lengths);
}

Tensors PermuteMultiEmbeddingFunction(TorchStream& stream, at::TensorList pooled_embs,
                                      const Tensor& permutes, const Tensor& in_shapes,
                                      const Tensor& out_shapes, at::IntArrayRef out_lengths,
                                      bool reverse) {
  TORCH_CHECK(!reverse, "reverse=True is the backward pass; export the model for inference");
  return PermuteMultiEmbedding(stream, pooled_embs, permutes, in_shapes, out_shapes, out_lengths);
}

Tensors RegroupKeyedTensor(TorchStream& stream, at::TensorList pooled_embs, const NameLists& keys,
                           const WidthLists& lengths, const NameLists& groups) {
  const std::vector<c10::IValue> plan =
      Rehearse("regraft_fbgemm::kt_regroup_arguments",
               {NewHostTensor(0, at::kFloat), keys, lengths, groups});
  return PermuteMultiEmbedding(stream, pooled_embs, plan[0].toTensor(), plan[1].toTensor(),
                               plan[2].toTensor(), plan[3].toIntVector());
}

Tensor PermutePooledEmbs(TorchStream& stream, const Tensor& pooled_embs,
                         const Tensor& offset_dim_list, const Tensor& permute_list,
                         const Tensor& inv_offset_dim_list, const Tensor& inv_permute_list) {
  const Tensor bounds = offset_dim_list.cpu();
  const Tensor picks = permute_list.cpu();
  Rehearse("regraft_fbgemm::permute_pooled_embs",
           {HollowMatrices(pooled_embs)[0], bounds, picks, inv_offset_dim_list, inv_permute_list});
  const std::vector<int64_t> offsets = ToIntegers(bounds);
  std::vector<Regrouping::Move> moves;
  int64_t width = 0;
  for (const int64_t k : ToIntegers(picks)) {
    moves.push_back({.from = offsets[k], .to = width, .width = offsets[k + 1] - offsets[k]});
    width += moves.back().width;
  }
  return ApplyMoves(stream, pooled_embs, std::move(moves), width)[0];
}

[[maybe_unused]] const bool kRegistered =
    (RegisterOperators(c10::DispatchKey::CUDA, LaunchOnGpu), true);

}  // namespace

void RegisterOperators(c10::DispatchKey key, Launcher launcher) {
  static absl::NoDestructor<std::vector<torch::Library>> registrations;
  torch::Library& library =
      registrations->emplace_back(torch::Library::IMPL, "regraft_fbgemm", key, __FILE__, __LINE__);
  const auto add = [&](const char* name, auto* function) {
    library.impl(name, OnCurrentStream(function, launcher));
  };
  add("asynchronous_complete_cumsum", &Cumsum<Sums::kComplete>);
  add("asynchronous_exclusive_cumsum", &Cumsum<Sums::kExclusive>);
  add("asynchronous_inclusive_cumsum", &Cumsum<Sums::kInclusive>);
  add("permute_2D_sparse_data", &Permute2D);
  add("permute_2D_sparse_data_input1D", &Permute2DInput1D);
  add("permute_1D_sparse_data", &Permute1D);
  add("jagged_to_padded_dense", &Pad<double>);
  add("jagged_to_padded_dense_forward", &Pad<double>);
  add("jagged_1d_to_dense", &Jagged1DToDense);
  add("jagged_2d_to_dense", &Jagged2DToDense);
  add("permute_multi_embedding", &PermuteMultiEmbedding);
  add("permute_multi_embedding_function", &PermuteMultiEmbeddingFunction);
  add("regroup_keyed_tensor", &RegroupKeyedTensor);
  add("permute_pooled_embs", &PermutePooledEmbs);
  add("permute_pooled_embs_auto_grad", &PermutePooledEmbs);
}

}  // namespace regraft::cuda
