#include "regraft/graph/fusion/constants.h"

#include <algorithm>
#include <limits>

#include "absl/container/flat_hash_set.h"

namespace regraft::ir {
namespace {

// Folded results are private memory, where weights are mapped and shared.
constexpr double kMaxElementsEach = 1 << 23;
constexpr double kMaxElementsInAll = 1 << 27;

// Infinite if a size is unknown or negative, or if an output is too large to fold.
double CountElements(const Node& node) {
  double total = 0;
  for (const Value* output : node.outputs()) {
    if (output->type().is_scalar()) continue;
    double elements = 1;
    for (const SizeExpr& size : output->type().sizes) {
      const auto extent = static_cast<double>(size.constant().value_or(-1));
      elements *= extent;
      if (extent < 0 || elements > kMaxElementsEach) return std::numeric_limits<double>::infinity();
    }
    total += elements;
  }
  return total;
}

}  // namespace

bool FoldConstants(Graph& graph, const EffectsOracle& oracle,
                   absl::FunctionRef<bool(const Node&)> is_deterministic) {
  const AliasAnalysis aliases(graph, oracle);
  absl::flat_hash_set<AliasAnalysis::Group> returned;
  for (const Value* result : graph.output_node().Operands()) {
    if (!result->type().is_scalar()) returned.insert(aliases.GroupOf(result));
  }
  const auto is_fixed = [&](const Value* operand) {
    return IsConstant(*operand) && !aliases.IsWritten(operand);
  };
  const auto stays_private = [&](const Value* output) {
    return !aliases.IsWritten(output) && !returned.contains(aliases.GroupOf(output));
  };

  bool changed = false;
  double budget = kMaxElementsInAll;
  for (Node* node : graph.Nodes()) {
    if (node->kind() != NodeKind::kCall || node->outputs().empty() || IsConstant(*node->output()) ||
        !std::ranges::all_of(node->Operands(), is_fixed) ||
        !std::ranges::all_of(node->outputs(), stays_private) || !is_deterministic(*node)) {
      continue;
    }
    const double elements = CountElements(*node);
    if (elements > std::min(budget, kMaxElementsEach)) continue;
    budget -= elements;
    node->lowering_info().emplace(kAtLoad, true);
    changed = true;
  }
  return changed;
}

}  // namespace regraft::ir
