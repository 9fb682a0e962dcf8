#include "regraft/tools/cli/example_request.h"

#include <algorithm>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <variant>
#include <vector>

#include "ATen/ops/full.h"
#include "ATen/ops/zeros.h"
#include "absl/functional/overload.h"
#include "absl/status/status_macros.h"
#include "regraft/graph/runtime/catch_exceptions.h"
#include "regraft/graph/runtime/dtype.h"
#include "regraft/graph/runtime/memory_limit.h"
#include "regraft/graph/runtime/tree_codec.h"
#include "regraft/serialization/sparse_specs.h"
#include "regraft/swap/sparse_extensions.h"

namespace regraft::cli {
namespace {

using enum JaggedField;

constexpr int64_t kLargestBatchTried = 4096;
constexpr uint64_t kMostBytes = 256 << 20;

// Values for the size symbols that make a batch of one id a bag.
class Sizes {
 public:
  Sizes(const ir::TreeSpec& spec, absl::Span<ir::Value* const> inputs, int64_t batch)
      : batch_(batch) {
    ForEachKeyedJagged(spec, [&](const ir::TreeSpec& kjt, size_t first) {
      for (const JaggedField field : {kLengths, kOffsets, kValues, kWeights}) {
        const std::optional<size_t> leaf = LeafOf(kjt, field);
        if (!leaf || inputs[first + *leaf]->type().sizes.empty()) continue;
        const auto& linear = inputs[first + *leaf]->type().sizes[0].linear();
        if (!linear || linear->scale == 0) continue;
        const __int128 count = __int128{batch} * std::ssize(kjt.keys) + (field == kOffsets);
        symbols_.emplace(linear->symbol,
                         static_cast<int64_t>((count - linear->offset) / linear->scale));
      }
    });
  }

  int64_t batch() const { return batch_; }

  int64_t Of(const ir::SizeExpr& expr) const {
    return expr
        .Evaluate([&](std::string_view symbol) {
          const auto found = symbols_.find(symbol);
          return found == symbols_.end() ? batch_ : found->second;
        })
        .value_or(batch_);
  }

 private:
  int64_t batch_;
  std::map<std::string, int64_t, std::less<>> symbols_;
};

// The least value of an input's size that leaves no tensor empty, as a convolution needs.
int64_t LeastSize(const ir::Graph& graph) {
  std::set<std::string> symbols;
  int64_t least = 1;
  for (const ir::Node* node : graph.Nodes()) {
    for (const ir::Value* output : node->outputs()) {
      for (const ir::SizeExpr& size : output->type().sizes) {
        const auto& linear = size.linear();
        if (!linear || linear->scale != 1 || !output->type().is_tensor()) continue;
        if (node->kind() == ir::NodeKind::kInput) symbols.insert(linear->symbol);
        if (symbols.contains(linear->symbol) && linear->offset > -kLargestBatchTried) {
          least = std::max(least, 1 - linear->offset);
        }
      }
    }
  }
  return least;
}

Sizes SmallestSizes(const Program& program, absl::Span<ir::Value* const> inputs) {
  const ir::Interface& interface = program.interface;
  const int64_t first = interface.fixed_batch.value_or(LeastSize(program.graph));
  for (int64_t batch = first; batch <= kLargestBatchTried; ++batch) {
    Sizes sizes(interface.inputs, inputs, batch);
    if (std::ranges::all_of(interface.guards, [&](auto& guard) { return sizes.Of(guard) != 0; })) {
      return sizes;
    }
  }
  return {interface.inputs, inputs, first};
}

absl::StatusOr<Value> ExampleLeaf(const ir::Value& input, const Sizes& sizes) {
  const ir::Type& type = input.type();
  if (const ir::Argument& fixed = input.producer().argument(0); !fixed.is_none()) {
    return std::visit(
        absl::Overload{[](bool x) { return Value(x); }, [](int64_t x) { return Value(x); },
                       [](double x) { return Value(x); },
                       [](const std::string& x) { return Value(x); },
                       [](const auto&) { return Value(); }},
        fixed.variant());
  }
  std::vector<int64_t> shape;
  for (const ir::SizeExpr& size : type.sizes) shape.push_back(sizes.Of(size));
  if (!type.is_tensor()) return Value(shape.empty() ? 0 : shape[0]);
  ABSL_ASSIGN_OR_RETURN(const at::ScalarType dtype, ParseDType(type.dtype));
  return Value(at::zeros(shape, dtype));
}

// Spreads the values of each jagged tensor evenly over its bags.
void FillBags(const ir::TreeSpec& spec, absl::Span<Value> leaves, int64_t batch) {
  if (spec.type != kKeyedJaggedTensorSpec && spec.type != kJaggedTensorSpec) {
    for (const ir::TreeSpec& child : spec.children) {
      FillBags(child, leaves, batch);
      leaves.remove_prefix(child.CountLeaves());
    }
    return;
  }
  const auto field = [&](JaggedField which) {
    const std::optional<size_t> leaf = LeafOf(spec, which);
    return leaf && leaves[*leaf].As<at::Tensor>() ? *leaves[*leaf].As<at::Tensor>() : at::Tensor();
  };
  const int64_t bags =
      field(kLengths).defined() ? field(kLengths).numel() : field(kOffsets).numel() - 1;
  if (bags <= 0) return;
  const at::Tensor lengths = at::full({bags}, field(kValues).size(0) / bags, at::kLong);
  lengths.narrow(0, 0, field(kValues).size(0) % bags).add_(1);
  if (field(kLengths).defined()) field(kLengths).copy_(lengths);
  if (field(kOffsets).defined()) field(kOffsets).narrow(0, 1, bags).copy_(lengths.cumsum(0));
  if (field(kWeights).defined()) field(kWeights).fill_(1);
  if (field(kStrides).defined()) field(kStrides).select(1, 0).fill_(batch);
}

}  // namespace

absl::StatusOr<Value> ExampleRequest(const Program& program, std::optional<int64_t> batch) {
  const MemoryLimit limit(kMostBytes, "the inputs are too large to make up");
  return CatchExceptions([&]() -> absl::StatusOr<Value> {
    const std::vector<ir::Value*> inputs = program.graph.Inputs();
    const Sizes sizes =
        batch ? Sizes(program.interface.inputs, inputs, *batch) : SmallestSizes(program, inputs);
    Value::List leaves;
    for (const ir::Value* input : inputs) {
      ABSL_ASSIGN_OR_RETURN(leaves.emplace_back(), ExampleLeaf(*input, sizes));
    }
    FillBags(program.interface.inputs, absl::MakeSpan(leaves), sizes.batch());
    ABSL_ASSIGN_OR_RETURN(const TreeCodec codec,
                          TreeCodec::Create(program.interface.inputs, SparseExtensions()));
    return codec.Unflatten(leaves);
  });
}

}  // namespace regraft::cli
