#include "regraft/swap/file/graph_uses.h"

#include "regraft/graph/ops/call.h"

namespace regraft::swap {
namespace {

void AddCall(const ir::Node& call, GraphUses& uses) {
  uses.depends_on_strides |= ops::Call(call).op() == ops::Op::kAsStrided;
  if (ops::Call(call).family() != ops::Family::kLookup &&
      !call.target().starts_with("fbgemm.int_nbit_split_embedding")) {
    return;
  }
  const ir::Value* table = call.argument(0).value();
  if (table && table->producer().kind() == ir::NodeKind::kAttribute) {
    uses.traced_tables.insert(table->producer().target());
  }
}

void AddGraph(const ir::Graph& graph, GraphUses& uses) {
  for (const ir::Node* node : graph.Nodes()) {
    if (node->kind() == ir::NodeKind::kCallModule) uses.modules.insert(node->target());
    if (node->kind() == ir::NodeKind::kAttribute) uses.weights.insert(node->target());
    if (node->kind() == ir::NodeKind::kCall) AddCall(*node, uses);
    for (const ir::Graph* subgraph : node->Subgraphs()) AddGraph(*subgraph, uses);
  }
}

}  // namespace

GraphUses FindUses(const ir::Graph& graph) {
  GraphUses uses;
  AddGraph(graph, uses);
  return uses;
}

}  // namespace regraft::swap
