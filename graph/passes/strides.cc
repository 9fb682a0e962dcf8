#include "regraft/graph/passes/strides.h"

#include <algorithm>
#include <optional>

#include "regraft/graph/ops/call.h"
#include "regraft/graph/ops/effects.h"
#include "regraft/graph/passes/pass.h"

namespace regraft::ir {

bool DependsOnStrides(const Graph& graph, const AliasAnalysis& aliases,
                      const absl::flat_hash_set<const Node*>& ignored) {
  using enum ops::Op;
  absl::flat_hash_set<AliasAnalysis::Group> reshaped;
  const auto is_reshaped = [&](const Value* value) {
    return reshaped.contains(aliases.GroupOf(value));
  };
  const auto depends = [](const Graph* subgraph) {
    return std::ranges::any_of(subgraph->Nodes(),
                               [](const Node* node) { return ops::SeesStorage(*node); });
  };
  for (const Node* node : graph.Nodes()) {
    const ops::Call call(*node);
    if (ops::SeesStorage(*node) || call.Is(kStride) ||
        std::ranges::any_of(node->Subgraphs(), depends) ||
        (!ignored.contains(node) && std::ranges::any_of(aliases.Writes(*node), is_reshaped))) {
      return true;
    }
    if (call.Is(kReshape, kReshapeAs, kContiguous) && !node->outputs().empty())
      reshaped.insert(aliases.GroupOf(node->output()));
  }
  return false;
}

void AllowAnyStrides(Graph& graph) {
  RewriteEachNode(graph, [](Graph& owner, Node& node) {
    const std::optional<NodeDef> reshape = ops::AsReshape(ops::Call(node));
    if (!reshape || node.outputs().size() != 1) return false;
    owner.ReplaceUses(*node.output(), owner.InsertBefore(node, *reshape).output());
    owner.Erase(node);
    return true;
  });
}

}  // namespace regraft::ir
