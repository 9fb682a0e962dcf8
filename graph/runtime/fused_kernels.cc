#include "regraft/graph/runtime/fused_kernels.h"

#include <algorithm>
#include <memory>
#include <utility>
#include <vector>

#include "ATen/EmptyTensor.h"
#include "ATen/Parallel.h"
#include "absl/container/inlined_vector.h"
#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "regraft/graph/fusion/fused_operators.h"
#include "regraft/graph/kernels/linear.h"
#include "regraft/graph/kernels/pairwise_dots.h"
#include "regraft/graph/runtime/memory_limit.h"

namespace regraft {
namespace {

using Tensors = c10::SmallVector<at::Tensor, 4>;

// Tens of microseconds of work, against the few that waking a thread takes.
constexpr int64_t kMinProductsPerThread = 1 << 21;

template <typename Body>
void ForRows(int64_t rows, int64_t products_per_row, const Body& body) {
  at::parallel_for(0, rows, kMinProductsPerThread / (products_per_row + 1) + 1, body);
}

// The graph's types come from a file, so each kernel checks the tensors themselves.
absl::Status Misfit(const Value& given) {
  return absl::InvalidArgumentError(
      absl::StrCat("it got ", given.Describe(), ", which does not fit its other operands"));
}

const at::Tensor* AsFloats(const Value& value) {
  const auto* tensor = value.As<at::Tensor>();
  const bool is_plain = tensor && tensor->is_cpu() && tensor->scalar_type() == at::kFloat &&
                        tensor->layout() == at::kStrided && !tensor->is_neg() && tensor->dim() > 0;
  return is_plain ? tensor : nullptr;
}

// The pieces of a join along `axis`, or along the last if that is -1. Each is made contiguous if
// it has more than `max_strided_rank` axes or has gaps along the last.
absl::StatusOr<Tensors> ReadPieces(Operands pieces, int64_t axis, int64_t max_strided_rank) {
  Tensors tensors;
  for (const Value* piece : pieces) {
    const at::Tensor* tensor = AsFloats(*piece);
    const at::Tensor* first = pieces[0]->As<at::Tensor>();
    if (!tensor || tensor->dim() != first->dim()) return Misfit(*piece);
    for (int64_t i = 0; i < first->dim(); ++i) {
      const bool is_joined = i == (axis < 0 ? first->dim() - 1 : axis);
      if (!is_joined && tensor->size(i) != first->size(i)) return Misfit(*piece);
    }
    const bool as_it_is =
        tensor->is_contiguous() || (tensor->dim() <= max_strided_rank && tensor->stride(-1) == 1);
    tensors.push_back(as_it_is ? *tensor : tensor->contiguous());
  }
  return tensors;
}

size_t CountInputs(const ir::Node& node) {
  return node.argument("inputs").As<ir::Argument::List>()->size();
}

absl::StatusOr<kernels::PackedLinear> Pack(const Value& weight, const Value& bias, bool transposed,
                                           bool relu) {
  const at::Tensor* matrix = AsFloats(weight);
  if (!matrix || matrix->dim() != 2 || matrix->numel() == 0) return Misfit(weight);
  const int64_t outputs = matrix->size(transposed);
  if (!bias.is_none() && (!AsFloats(bias) || AsFloats(bias)->numel() != outputs)) {
    return Misfit(bias);
  }
  // A broadcast or shared weight is much larger packed than it is in its file.
  MemoryLimit::Charge(kernels::PackedLinear::PackedSize(matrix->size(!transposed), outputs),
                      sizeof(float));
  const at::Tensor offsets = bias.is_none() ? at::Tensor() : AsFloats(bias)->contiguous();
  return kernels::PackedLinear({.inputs = matrix->size(!transposed),
                                .outputs = outputs,
                                .weights = matrix->const_data_ptr<float>(),
                                .input_stride = matrix->stride(!transposed),
                                .output_stride = matrix->stride(transposed),
                                .bias = bias.is_none() ? nullptr : offsets.const_data_ptr<float>(),
                                .relu = relu});
}

absl::StatusOr<Kernel> BindLayers(const ir::Node& node, Operands constants) {
  const Value::List arguments = ReadAll(ArgumentReader::ForNode(node), constants);
  const auto list = [&](size_t i) -> const Value::List& { return *arguments[i].As<Value::List>(); };
  std::vector<kernels::PackedLinear> layers;
  int64_t products = 0;
  for (size_t i = 0; i < list(1).size(); ++i) {
    ABSL_ASSIGN_OR_RETURN(
        kernels::PackedLinear layer,
        Pack(list(1)[i], list(2)[i], *list(3)[i].As<bool>(), *list(4)[i].As<bool>()));
    if (i > 0 && layer.inputs() != layers.back().outputs()) return Misfit(list(1)[i]);
    products += layer.inputs() * layer.outputs();
    layers.push_back(std::move(layer));
  }
  return [layers = std::move(layers), products, count = CountInputs(node)](
             Operands operands, absl::Span<Value> outputs) -> absl::Status {
    ABSL_ASSIGN_OR_RETURN(const Tensors pieces, ReadPieces(operands.first(count), -1, 2));
    absl::InlinedVector<kernels::Columns, 4> inputs;
    int64_t width = 0;
    for (const at::Tensor& piece : pieces) {
      inputs.push_back({piece.const_data_ptr<float>(),
                        piece.dim() == 2 ? piece.stride(0) : piece.size(-1), piece.size(-1)});
      width += piece.size(-1);
    }
    if (width != layers[0].inputs()) return Misfit(*operands[0]);
    at::DimVector sizes(pieces[0].sizes());
    sizes.back() = layers.back().outputs();
    at::Tensor result = at::detail::empty_cpu(sizes, at::kFloat);
    float* out = result.mutable_data_ptr<float>();
    ForRows(result.numel() / sizes.back(), products, [&](int64_t begin, int64_t end) {
      kernels::ApplyLayers(layers, inputs, begin, end, out);
    });
    outputs[0] = std::move(result);
    return absl::OkStatus();
  };
}

// Indices among `count`, with Python's negative ones counted from the end.
absl::StatusOr<std::vector<int32_t>> ReadIndices(const Value& given, int64_t count) {
  const auto* tensor = given.As<at::Tensor>();
  if (!tensor || tensor->dim() != 1) return Misfit(given);
  const at::Tensor wide = tensor->to(at::kLong).contiguous();
  std::vector<int32_t> indices;
  for (const int64_t index : absl::MakeSpan(wide.const_data_ptr<int64_t>(), wide.numel())) {
    if (index < -count || index >= count) {
      return absl::OutOfRangeError(absl::StrCat("index ", index, " is not one of ", count));
    }
    indices.push_back(static_cast<int32_t>((index + count) % count));
  }
  return indices;
}

absl::StatusOr<Kernel> BindPairwiseDots(const ir::Node& node, Operands constants) {
  const Value::List arguments = ReadAll(ArgumentReader::ForNode(node), constants);
  const int64_t vector_count = *arguments[1].As<int64_t>();
  ABSL_ASSIGN_OR_RETURN(const std::vector<int32_t> rows, ReadIndices(arguments[2], vector_count));
  ABSL_ASSIGN_OR_RETURN(const std::vector<int32_t> columns,
                        ReadIndices(arguments[3], vector_count));
  if (rows.size() != columns.size()) return Misfit(arguments[3]);
  std::vector<std::pair<int32_t, int32_t>> pairs;
  for (size_t i = 0; i < rows.size(); ++i) pairs.emplace_back(rows[i], columns[i]);

  return [dots = kernels::PairwiseDots(pairs), vector_count, count = CountInputs(node)](
             Operands operands, absl::Span<Value> outputs) -> absl::Status {
    ABSL_ASSIGN_OR_RETURN(const Tensors pieces, ReadPieces(operands.first(count), 1, 3));
    if (pieces[0].dim() != 3) return Misfit(*operands[0]);
    absl::InlinedVector<kernels::PairwiseDots::Vector, 64> vectors;
    for (const at::Tensor& piece : pieces) {
      const float* data = piece.const_data_ptr<float>();
      for (int64_t i = 0; i < piece.size(1) && std::ssize(vectors) <= vector_count; ++i) {
        vectors.push_back({data ? data + i * piece.stride(1) : data, data ? piece.stride(0) : 0});
      }
    }
    if (std::ssize(vectors) != vector_count) return Misfit(*operands[0]);
    const int64_t batch = pieces[0].size(0);
    const int64_t dim = pieces[0].size(2);
    at::Tensor result = at::detail::empty_cpu({batch, dots.size()}, at::kFloat);
    float* out = result.mutable_data_ptr<float>();
    ForRows(batch, dots.size() * dim,
            [&](int64_t begin, int64_t end) { dots.Apply(vectors, dim, begin, end, out); });
    outputs[0] = std::move(result);
    return absl::OkStatus();
  };
}

Kernel BindTransfer(const ir::Node& node) {
  return [device = at::Device(*node.argument("device").As<std::string>())](
             Operands operands, absl::Span<Value> outputs) {
    const auto* tensor = operands[0]->As<at::Tensor>();
    outputs[0] = tensor ? Value(tensor->to(device)) : *operands[0];
    return absl::OkStatus();
  };
}

}  // namespace

bool IsFusedOperator(std::string_view name) {
  return name == ir::kLayersOperator || name == ir::kPairwiseDotsOperator ||
         name == ir::kTransferOperator;
}

absl::StatusOr<Kernel> BindFusedOperator(const ir::Node& node, Operands constants) {
  if (node.Calls(ir::kLayersOperator)) return BindLayers(node, constants);
  if (node.Calls(ir::kPairwiseDotsOperator)) return BindPairwiseDots(node, constants);
  return BindTransfer(node);
}

}  // namespace regraft
