#include "regraft/graph/planning/constants.h"

#include <algorithm>
#include <limits>

#include "absl/container/flat_hash_set.h"
#include "regraft/graph/operators/dispatcher_operators.h"
#include "regraft/graph/planning/at_load.h"

namespace regraft {
namespace {

constexpr double kMaxElementsEach = 1 << 23;

// Infinite if a size is unknown or negative, or if an output is too large to fold.
double CountElements(const ir::Node& node) {
  double total = 0;
  for (const ir::Value* output : node.outputs()) {
    if (output->type().is_scalar()) continue;
    double elements = 1;
    for (const ir::SizeExpr& size : output->type().sizes) {
      const auto extent = static_cast<double>(size.constant().value_or(-1));
      elements *= extent;
      if (extent < 0 || elements > kMaxElementsEach) return std::numeric_limits<double>::infinity();
    }
    total += elements;
  }
  return total;
}

}  // namespace

bool FoldConstants(ir::Graph& graph, Planning& planning) {
  const ir::AliasAnalysis aliases(graph, planning.effects);
  absl::flat_hash_set<ir::AliasAnalysis::Group> returned;
  for (const ir::Value* result : graph.output_node().Operands()) {
    if (!result->type().is_scalar()) returned.insert(aliases.GroupOf(result));
  }
  const auto is_fixed = [&](const ir::Value* operand) {
    return IsConstant(*operand) && !aliases.IsWritten(operand);
  };
  const auto stays_private = [&](const ir::Value* output) {
    return !aliases.IsWritten(output) && !returned.contains(aliases.GroupOf(output));
  };

  bool changed = false;
  for (ir::Node* node : graph.Nodes()) {
    if (node->kind() != ir::NodeKind::kCall || node->outputs().empty() ||
        IsConstant(*node->output()) || !std::ranges::all_of(node->Operands(), is_fixed) ||
        !std::ranges::all_of(node->outputs(), stays_private) || !IsDeterministic(*node)) {
      continue;
    }
    const double elements = CountElements(*node);
    if (elements > kMaxElementsEach || !planning.folded_elements.Spend(elements)) continue;
    node->lowering_info().emplace(kAtLoad, true);
    changed = true;
  }
  return changed;
}

}  // namespace regraft
