#include "regraft/graph/passes/dead_code.h"

#include <algorithm>
#include <ranges>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "regraft/graph/ops/call.h"

namespace regraft::ir {
namespace {

using NodeSet = absl::flat_hash_set<const Node*>;

// `roots`, and all that they depend on.
NodeSet FindLive(const std::vector<Node*>& nodes, const AliasAnalysis& aliases, NodeSet roots) {
  NodeSet live = std::move(roots);
  absl::flat_hash_set<AliasAnalysis::Group> read_later;
  const auto is_read = [&](const Value* value) {
    return read_later.contains(aliases.GroupOf(value));
  };
  for (const Node* node : std::views::reverse(nodes)) {
    if (std::ranges::any_of(aliases.Writes(*node), is_read)) live.insert(node);
    if (!live.contains(node)) continue;
    for (const Value* operand : node->Operands()) {
      live.insert(&operand->producer());
      read_later.insert(aliases.GroupOf(operand));
    }
  }
  return live;
}

// What the data behind a value is. Arithmetic takes the greatest of its operands.
enum class Data { kNone, kSuperseded, kNeeded };

// The assertions that must stay, given what is `live` without any.
std::vector<const Node*> KeptAssertions(const std::vector<Node*>& nodes,
                                        const AliasAnalysis& aliases, const NodeSet& live,
                                        const NodeSet& superseded) {
  const auto data_of_source = [&](const Node& source) {
    return superseded.contains(&source) && !live.contains(&source) ? Data::kSuperseded
                                                                   : Data::kNeeded;
  };
  absl::flat_hash_map<const Node*, Data> data;
  std::vector<const Node*> kept;
  for (const Node* node : nodes) {
    const std::vector<Value*> operands = node->Operands();
    const auto is_scalar = [](const Value* value) { return value->type().is_scalar(); };
    Data behind = Data::kNone;
    for (const Value* operand : operands) behind = std::max(behind, data[&operand->producer()]);

    if (node->outputs().empty()) {
      if (behind != Data::kSuperseded && aliases.Writes(*node).empty()) kept.push_back(node);
    } else if (ops::IsSizeQuery(*node)) {
      data[node] = behind == Data::kSuperseded ? behind : Data::kNone;
    } else if (!operands.empty() && std::ranges::all_of(operands, is_scalar) &&
               is_scalar(node->output())) {
      data[node] = behind;
    } else {
      data[node] = data_of_source(*node);
    }
  }
  return kept;
}

}  // namespace

bool EliminateDeadCode(Graph& graph, const EffectsOracle& oracle, const NodeSet& superseded) {
  const AliasAnalysis aliases(graph, oracle);
  const std::vector<Node*> nodes = graph.Nodes();
  NodeSet live = FindLive(nodes, aliases, {&graph.output_node()});
  for (const Node* assertion : KeptAssertions(nodes, aliases, live, superseded)) {
    live.insert(assertion);
  }
  live = FindLive(nodes, aliases, std::move(live));

  const size_t before = graph.size();
  for (Node* node : std::views::reverse(nodes)) {
    if (!live.contains(node) && node->kind() != NodeKind::kInput) graph.Erase(*node);
  }
  return graph.size() != before;
}

}  // namespace regraft::ir
