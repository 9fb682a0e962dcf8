#include "regraft/graph/passes/private_writes.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "regraft/graph/ops/call.h"
#include "regraft/graph/passes/strides.h"

namespace regraft::ir {
namespace {

// Whether the form that gives a new tensor gives one of the same type, if with other strides.
bool HasPureForm(const Node& node) {
  const ops::Call call(node);
  const auto keeps_dtype = [](const Value* operand) {
    const std::string& dtype = operand->type().dtype;
    return operand->type().is_scalar() || dtype == "float32" || dtype == "bool" ||
           dtype.starts_with("int");
  };
  const Value* self = call.operand("self");
  return call.family() == ops::Family::kPointwise && call.op() != ops::Op::kOtherPointwise &&
         call.IsInPlace(call.op()) && !call.GivesTruths() && node.outputs().size() == 1 && self &&
         self->type().dtype == "float32" && std::ranges::all_of(node.Operands(), keeps_dtype);
}

}  // namespace

bool RemovePrivateWrites(Graph& graph, const EffectsOracle& oracle) {
  const std::vector<Node*> nodes = graph.Nodes();
  const AliasAnalysis aliases(graph, oracle);
  // For each group, the last node to use any value that it has so far.
  absl::flat_hash_map<AliasAnalysis::Group, const Node*> last_use;
  std::vector<Node*> found;
  for (Node* node : nodes) {
    if (HasPureForm(*node) && last_use[aliases.GroupOf(node->output())] == node)
      found.push_back(node);
    for (const Value* output : node->outputs()) {
      const Node*& last = last_use[aliases.GroupOf(output)];
      // Inputs and weights outlive the graph.
      if (node->kind() != NodeKind::kCall) last = &graph.output_node();
      for (const Node* user : output->users()) {
        if (!last || last->IsBefore(*user)) last = user;
      }
    }
  }
  if (found.empty() || DependsOnStrides(graph, aliases, {found.begin(), found.end()})) return false;
  for (Node* node : found) {
    NodeDef pure = node->ToDef();
    pure.target = ops::NameOfOutOfPlace(ops::Call(*node));
    graph.ReplaceUses(*node->output(), graph.InsertBefore(*node, std::move(pure)).output());
    graph.Erase(*node);
  }
  AllowAnyStrides(graph);
  return true;
}

}  // namespace regraft::ir
