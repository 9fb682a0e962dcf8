#include "regraft/graph/passes/flatten_pairs.h"

#include <utility>
#include <vector>

namespace regraft::ir {
namespace {

using Leaves = absl::Span<const NamedArgument>;

// The structure that was flattened by `spec` into exactly `leaves`, or null.
Value* FlattenedFrom(const TreeSpec& spec, Leaves leaves, const AliasAnalysis& aliases) {
  if (leaves.empty() || !leaves[0].argument.value()) return nullptr;
  const Node& flatten = leaves[0].argument.value()->producer();
  if (flatten.kind() != NodeKind::kFlatten || flatten.spec() != spec) return nullptr;
  for (Value* leaf : flatten.outputs()) {
    if (leaves[leaf->index()].argument.value() != leaf || aliases.IsWritten(leaf)) return nullptr;
  }
  return flatten.argument(0).value();
}

// Moves `spec`'s leaves from the front of `leaves` to `kept`, making each part that existed whole
// into one leaf.
void Collapse(TreeSpec& spec, Leaves& leaves, std::vector<NamedArgument>& kept,
              const AliasAnalysis& aliases) {
  const Leaves own = leaves.first(spec.CountLeaves());
  if (Value* whole = FlattenedFrom(spec, own, aliases)) {
    spec = TreeSpec();
    kept.push_back({"", whole});
  } else if (spec.type == TreeSpec::kList || spec.type == TreeSpec::kDict) {
    for (TreeSpec& child : spec.children) Collapse(child, leaves, kept, aliases);
    return;
  } else {
    kept.insert(kept.end(), own.begin(), own.end());
  }
  leaves.remove_prefix(own.size());
}

}  // namespace

bool RemoveFlattenPairs(Graph& graph, const EffectsOracle& oracle) {
  const AliasAnalysis aliases(graph, oracle);
  bool changed = false;
  for (Node* node : graph.Nodes()) {
    if (node->kind() != NodeKind::kUnflatten) continue;
    NodeDef def = node->ToDef();
    def.arguments.clear();
    Leaves leaves = node->arguments();
    Collapse(def.spec, leaves, def.arguments, aliases);
    if (def.spec == node->spec()) continue;
    const Argument whole = def.spec.is_leaf() ? def.arguments[0].argument
                                              : graph.InsertBefore(*node, std::move(def)).output();
    graph.ReplaceUses(*node->output(), whole);
    graph.Erase(*node);
    changed = true;
  }
  return changed;
}

}  // namespace regraft::ir
