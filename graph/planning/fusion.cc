#include "regraft/graph/planning/fusion.h"

#include <utility>

namespace regraft {

const FusedOperator* FindFusedOperator(FusionTable fusions, std::string_view name) {
  for (const Fusion& fusion : fusions) {
    if (fusion.makes.bind && fusion.makes.name == name) return &fusion.makes;
  }
  return nullptr;
}

ir::Effects GivesNewTensors(const ir::Node&) { return {}; }

ir::Effects ViewsFirstArgument(const ir::Node& call) {
  return {.viewed = {call.argument(0).value()}};
}

ir::Effects WritesFirstArgument(const ir::Node& call) {
  return {.written = {call.argument(0).value()}, .viewed = {call.argument(0).value()}};
}

void ReplaceWithFused(ir::Graph& graph, ir::Node& node, std::string_view op,
                      std::vector<ir::NamedArgument> arguments) {
  ir::NodeDef def = node.ToDef();
  def.target = op;
  def.arguments = std::move(arguments);
  graph.ReplaceUses(*node.output(), graph.InsertBefore(node, std::move(def)).output());
  graph.Erase(node);
}

}  // namespace regraft
