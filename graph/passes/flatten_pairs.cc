#include "regraft/graph/passes/flatten_pairs.h"

#include <algorithm>
#include <string>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "regraft/graph/ir/text.h"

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

bool CollapsePairs(Graph& graph, const AliasAnalysis& aliases) {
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

// Building a structure checks all of it, which would otherwise be done for each module that is
// given it.
bool MergeRepeats(Graph& graph, const AliasAnalysis& aliases) {
  const auto is_unwritten_value = [&](const NamedArgument& leaf) {
    return leaf.argument.value() && !aliases.IsWritten(leaf.argument.value());
  };
  absl::flat_hash_map<std::pair<std::string, std::vector<Value*>>, Value*> built;
  bool changed = false;
  for (Node* node : graph.Nodes()) {
    if (node->kind() != NodeKind::kUnflatten ||
        !std::ranges::all_of(node->arguments(), is_unwritten_value))
      continue;
    const auto [first, is_new] =
        built.try_emplace({Print(node->spec()), node->Operands()}, node->output());
    if (is_new) continue;
    graph.ReplaceUses(*node->output(), first->second);
    graph.Erase(*node);
    changed = true;
  }
  return changed;
}

}  // namespace

bool RemoveFlattenPairs(Graph& graph, const EffectsOracle& oracle) {
  const AliasAnalysis aliases(graph, oracle);
  const bool merged = MergeRepeats(graph, aliases);
  const bool collapsed = CollapsePairs(graph, aliases);
  return merged || collapsed;
}

}  // namespace regraft::ir
