#include "regraft/graph/fusion/pairwise_dots.h"

#include <optional>
#include <utility>

#include "regraft/graph/fusion/constants.h"
#include "regraft/graph/fusion/fused_operators.h"
#include "regraft/graph/passes/dead_code.h"

namespace regraft::ir {
namespace {

// Past this, libtorch's blocked product is the faster one.
constexpr int64_t kMaxVectors = 256;

// The axis of a tensor of rank 3 that `argument` names, or -1.
int64_t Axis(const Argument& argument) {
  const auto* axis = argument.As<int64_t>();
  return axis && *axis >= -3 && *axis < 3 ? (*axis + 3) % 3 : -1;
}

// Whether `value` is `of` with its last two axes swapped.
bool IsTranspose(const Value& value, const Value& of) {
  const Node& node = value.producer();
  if (node.argument(0).value() != &of) return false;
  if (node.Calls("aten.transpose.int")) {
    return Axis(node.argument(1)) * Axis(node.argument(2)) == 2;
  }
  const auto* order = node.argument(1).As<Argument::List>();
  return node.Calls("aten.mT.default") ||
         (node.Calls("aten.permute.default") && order && order->size() == 3 &&
          Axis((*order)[1]) == 2 && Axis((*order)[2]) == 1);
}

// The `x` of which `product` is `x @ x.mT`, or null.
Value* Factor(const Value& product) {
  const Node& node = product.producer();
  if (!node.Calls("aten.bmm.default") && !node.Calls("aten.matmul.default")) return nullptr;
  Value* x = node.argument(0).value();
  const Value* other = node.argument(1).value();
  if (!x || !other || !IsFloatTensor(x->type()) || x->type().sizes.size() != 3) return nullptr;
  return IsTranspose(*other, *x) ? x : nullptr;
}

// What `value` is all of, if it was made by `[:]` for one user; otherwise `value`.
const Value* BehindWholeSlice(const Value* value) {
  if (!value || value->users().size() != 1) return value;
  const Node& slice = value->producer();
  const auto is = [&](std::string_view name, int64_t fallback) {
    return slice.argument(name).is_none() || slice.argument(name) == Argument(fallback);
  };
  const bool is_whole = slice.Calls("aten.slice.Tensor") && !slice.arguments().empty() &&
                        !slice.arguments().back().name.empty() && is("start", 0) &&
                        is("end", INT64_MAX) && is("step", 1);
  return is_whole ? slice.argument(0).value() : value;
}

bool IsConstantIndex(const Value* index) {
  return index && IsConstant(*index) && index->type().dtype.starts_with("int") &&
         index->type().sizes.size() == 1;
}

std::optional<std::vector<NamedArgument>> Match(const Node& node, const AliasAnalysis& aliases) {
  if (!node.Calls("aten.index.Tensor") || node.outputs().size() != 1) return std::nullopt;
  const Value* product = BehindWholeSlice(node.argument(0).value());
  const auto* indices = node.argument(1).As<Argument::List>();
  if (!product || product->users().size() != 1 || !indices || indices->size() != 3) return {};
  Value* x = Factor(*product);
  Value* rows = (*indices)[1].value();
  Value* columns = (*indices)[2].value();
  if (!x || aliases.IsWritten(x) || !(*indices)[0].is_none() || !IsConstantIndex(rows) ||
      !IsConstantIndex(columns) || rows->type().sizes != columns->type().sizes) {
    return std::nullopt;
  }
  const int64_t count = x->type().sizes[1].constant().value_or(0);
  if (count < 1 || count > kMaxVectors) return std::nullopt;
  return {{{"inputs", Argument::List{x}}, {"count", count}, {"rows", rows}, {"columns", columns}}};
}

}  // namespace

bool FusePairwiseDots(Graph& graph, const EffectsOracle& oracle) {
  const AliasAnalysis aliases(graph, oracle);
  bool changed = false;
  for (Node* node : graph.Nodes()) {
    std::optional<std::vector<NamedArgument>> arguments = Match(*node, aliases);
    if (!arguments || IsConstant(*node->output())) continue;
    NodeDef def = node->ToDef();
    def.target = kPairwiseDotsOperator;
    def.arguments = *std::move(arguments);
    graph.ReplaceUses(*node->output(), graph.InsertBefore(*node, std::move(def)).output());
    changed = true;
  }
  if (changed) EliminateDeadCode(graph, oracle);
  return changed;
}

}  // namespace regraft::ir
