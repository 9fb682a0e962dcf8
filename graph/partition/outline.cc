#include "regraft/graph/partition/outline.h"

#include <memory>
#include <ranges>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"

namespace regraft::ir {
namespace {

// Gathering runs the bystanders among the region's nodes first, then the region, then its
// dependents. That must not change the order of a write and another use of the same memory.
absl::Status CheckReordering(const Graph& graph, const Region& region,
                             const std::vector<Node*>& dependents, const EffectsOracle& oracle) {
  absl::flat_hash_map<const Node*, int> phase_of;
  for (const Node* node : region.nodes) phase_of[node] = 1;
  for (const Node* node : dependents) phase_of[node] = 2;

  const AliasAnalysis aliases(graph, oracle);
  absl::flat_hash_map<AliasAnalysis::Group, int> latest_phase;
  for (const Node* node : graph.Nodes()) {
    if (region.nodes.back()->IsBefore(*node)) break;
    const int phase = phase_of[node];
    for (const Value* operand : node->Operands()) {
      if (!aliases.IsWritten(operand)) continue;
      if (std::exchange(latest_phase[aliases.GroupOf(operand)], phase) > phase) {
        return absl::FailedPreconditionError(absl::StrCat(
            "gathering the region would reorder uses of %", operand->name(), ", which is written"));
      }
    }
  }
  return absl::OkStatus();
}

// `call` has its target and its leading arguments.
absl::StatusOr<Node*> Replace(Graph& graph, const Region& region, NodeDef call,
                              const EffectsOracle& oracle) {
  if (region.nodes.empty()) return absl::InvalidArgumentError("the region is empty");
  ABSL_RETURN_IF_ERROR(CheckConvex(region));
  const std::vector<Node*> dependents = InterleavedDependents(region);
  ABSL_RETURN_IF_ERROR(CheckReordering(graph, region, dependents, oracle));

  const Boundary boundary = FindBoundary(region);
  for (Value* operand : boundary.operands) call.arguments.push_back({"", operand});
  for (const Value* result : boundary.results)
    call.outputs.push_back({result->name(), result->type()});
  Node& node = graph.InsertAfter(*region.nodes.back(), std::move(call));
  for (Node* dependent : std::views::reverse(dependents)) graph.MoveAfter(*dependent, node);
  for (Value* output : node.outputs())
    graph.ReplaceUses(*boundary.results[output->index()], output);
  for (Node* old : std::views::reverse(region.nodes)) graph.Erase(*old);
  return &node;
}

}  // namespace

Graph ExtractSubgraph(const Region& region) {
  const Boundary boundary = FindBoundary(region);
  Graph subgraph;
  absl::flat_hash_map<const Value*, Value*> inner;
  for (const Value* operand : boundary.operands) {
    NodeDef input{.kind = NodeKind::kInput, .outputs = {{operand->name(), operand->type()}}};
    inner[operand] = subgraph.Append(std::move(input)).output();
  }
  for (const Node* node : region.nodes) {
    NodeDef def = node->ToDef();
    for (auto& [name, argument] : def.arguments) {
      argument = argument.MapValues([&](Value* outer) { return inner[outer]; });
    }
    for (Value* copy : subgraph.Append(std::move(def)).outputs()) {
      inner[node->output(copy->index())] = copy;
    }
  }
  NodeDef output{.kind = NodeKind::kOutput};
  for (const Value* result : boundary.results) output.arguments.push_back({"", inner[result]});
  subgraph.Append(std::move(output));
  return subgraph;
}

absl::StatusOr<Node*> ReplaceWithCall(Graph& graph, const Region& region, std::string target,
                                      const EffectsOracle& oracle) {
  return Replace(graph, region, {.target = std::move(target)}, oracle);
}

absl::StatusOr<Node*> LiftOut(Graph& graph, const Region& region, const EffectsOracle& oracle) {
  NodeDef call{.target = "higher_order.invoke_subgraph",
               .arguments = {{"", std::make_shared<Graph>(ExtractSubgraph(region))},
                             {"", region.call.path}}};
  return Replace(graph, region, std::move(call), oracle);
}

}  // namespace regraft::ir
