#include "regraft/graph/planning/subgraphs.h"

#include <algorithm>
#include <optional>
#include <vector>

#include "absl/status/status_macros.h"
#include "regraft/graph/operators/higher_order_operators.h"

namespace regraft {
namespace {

// `invariants` are what the last inputs of `subgraph` get.
bool ReadWeightsInside(ir::Graph& subgraph, const ir::Argument::List& invariants,
                       const ir::AliasAnalysis& aliases) {
  const std::vector<ir::Value*> inputs = subgraph.Inputs();
  bool changed = false;
  for (int64_t back = 1; back <= std::min(std::ssize(inputs), std::ssize(invariants)); ++back) {
    ir::Value& input = *inputs.end()[-back];
    const ir::Value* given = invariants.end()[-back].value();
    if (!given || given->producer().kind() != ir::NodeKind::kAttribute ||
        aliases.IsWritten(given) || input.users().empty()) {
      continue;
    }
    subgraph.ReplaceUses(
        input, subgraph.InsertAfter(input.producer(), given->producer().ToDef()).output());
    changed = true;
  }
  return changed;
}

}  // namespace

absl::StatusOr<bool> PlanSubgraphs(ir::Graph& graph, Planning& planning) {
  std::optional<ir::AliasAnalysis> aliases;  // Most graphs have no use for it.
  bool changed = false;
  for (const ir::Node* node : graph.Nodes()) {
    const std::optional<ir::Argument::List> invariants = InvariantOperands(*node);
    if (!invariants) continue;
    if (!aliases) aliases.emplace(graph, planning.effects);
    if (!aliases->Writes(*node).empty()) continue;
    for (ir::Graph* subgraph : node->Subgraphs()) {
      changed |= ReadWeightsInside(*subgraph, *invariants, *aliases);
      ABSL_ASSIGN_OR_RETURN(const bool planned, planning.plan(*subgraph));
      changed |= planned;
    }
  }
  return changed;
}

}  // namespace regraft
