#include "regraft/graph/passes/alias_analysis.h"

#include <algorithm>
#include <utility>

namespace regraft::ir {
namespace {

// Every higher-order operator hands its last operands to its subgraphs as their inputs.
Effects SubgraphEffects(const Node& node, const EffectsOracle& oracle) {
  std::vector<const Value*> operands;  // Null for a constant.
  for (const NamedArgument& named : node.arguments()) {
    named.argument.ForEachItem([&](const Argument& item) { operands.push_back(item.value()); });
  }
  Effects effects;
  for (const Graph* subgraph : node.Subgraphs()) {
    const AliasAnalysis inner(*subgraph, oracle);
    absl::flat_hash_set<AliasAnalysis::Group> returned;
    for (const Value* result : subgraph->output_node().Operands()) {
      returned.insert(inner.GroupOf(result));
    }
    const std::vector<Value*> inputs = subgraph->Inputs();
    for (size_t back = 1; back <= std::min(inputs.size(), operands.size()); ++back) {
      const Value* input = inputs[inputs.size() - back];
      const Value* operand = operands[operands.size() - back];
      if (operand && inner.IsWritten(input)) effects.written.push_back(operand);
      if (operand && returned.contains(inner.GroupOf(input))) effects.viewed.push_back(operand);
    }
  }
  return effects;
}

Effects EffectsOf(const Node& node, const EffectsOracle& oracle) {
  if (node.kind() == NodeKind::kCall) {
    return node.Subgraphs().empty() ? oracle(node) : SubgraphEffects(node, oracle);
  }
  const std::vector<Value*> operands = node.Operands();
  return {.viewed = {operands.begin(), operands.end()}};
}

}  // namespace

AliasAnalysis::AliasAnalysis(const Graph& graph, const EffectsOracle& oracle) {
  for (const Node* node : graph.Nodes()) {
    Effects effects = EffectsOf(*node, oracle);
    const Value* first = nullptr;
    const auto share = [&](const Value* value) {
      if (!value->type().is_scalar()) Merge(first ? first : first = value, value);
    };
    if (!effects.viewed.empty() && !node->outputs().empty()) {
      std::ranges::for_each(effects.viewed, share);
      std::ranges::for_each(node->outputs(), share);
    }
    if (!effects.written.empty()) writes_[node] = std::move(effects.written);
  }
  // With every path one step long, GroupOf no longer writes, and threads may share this.
  for (auto& [value, parent] : parent_) parent = GroupOf(parent);
  for (const auto& [node, written] : writes_) {
    for (const Value* value : written) written_.insert(GroupOf(value));
  }
}

AliasAnalysis::Group AliasAnalysis::GroupOf(const Value* value) const {
  for (auto link = parent_.find(value); link != parent_.end(); link = parent_.find(value)) {
    if (const auto next = parent_.find(link->second); next != parent_.end()) {
      link->second = next->second;
    }
    value = link->second;
  }
  return value;
}

absl::Span<const Value* const> AliasAnalysis::Writes(const Node& node) const {
  const auto found = writes_.find(&node);
  return found == writes_.end() ? absl::Span<const Value* const>() : found->second;
}

void AliasAnalysis::Merge(const Value* a, const Value* b) {
  const Group kept = GroupOf(a);
  const Group merged = GroupOf(b);
  if (kept != merged) parent_[merged] = kept;
}

}  // namespace regraft::ir
