#include "regraft/graph/passes/copy_on_write.h"

#include <utility>

#include "absl/container/flat_hash_set.h"
#include "regraft/graph/ops/call.h"

namespace regraft::ir {
namespace {

NodeDef CopyOf(Value* value) {
  return {.target = ops::NameOf(ops::Op::kClone),
          .arguments = {{"self", value}},
          .outputs = {{value->name() + ".copy", value->type()}}};
}

}  // namespace

bool CopyBeforeWriting(Graph& graph, const EffectsOracle& oracle) {
  const AliasAnalysis aliases(graph, oracle);
  const size_t before = graph.size();
  absl::flat_hash_set<AliasAnalysis::Group> weights;
  for (Node* node : graph.Nodes()) {
    if (node->kind() != NodeKind::kInput && node->kind() != NodeKind::kAttribute) continue;
    Value* value = node->output();
    if (value->type().is_tensor() && aliases.IsWritten(value)) {
      Node& copy = graph.InsertAfter(*node, CopyOf(value));
      graph.ReplaceUses(*value, copy.output(), [&](const Node& user) { return &user != &copy; });
    } else if (node->kind() == NodeKind::kAttribute) {
      weights.insert(aliases.GroupOf(value));
    }
  }
  Node& output = graph.output_node();
  std::vector<NamedArgument> results = output.arguments();
  for (auto& [name, result] : results) {
    Value* value = result.value();
    if (value && value->type().is_tensor() && weights.contains(aliases.GroupOf(value))) {
      result = graph.InsertBefore(output, CopyOf(value)).output();
    }
  }
  graph.SetArguments(output, std::move(results));
  return graph.size() != before;
}

std::vector<std::string> WrittenAttributes(const Graph& graph, const AliasAnalysis& aliases) {
  std::vector<std::string> names;
  for (const Node* node : graph.Nodes()) {
    if (node->kind() == NodeKind::kAttribute && aliases.IsWritten(node->output())) {
      names.push_back(node->target());
    }
  }
  return names;
}

}  // namespace regraft::ir
