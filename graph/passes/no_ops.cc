#include "regraft/graph/passes/no_ops.h"

#include "regraft/graph/passes/pass.h"

namespace regraft::ir {
namespace {

bool ReturnsItsOperand(const Node& node) {
  const Value* operand = node.argument(0).value();
  if (!operand || node.outputs().size() != 1) return false;
  if (node.Calls("aten.to.dtype")) {
    return node.arguments().size() == 2 && node.argument(1) == Argument(operand->type().dtype);
  }
  if (node.Calls("aten.dropout.default")) return node.argument(2) == Argument(false);
  return node.Calls("aten.detach_.default");
}

}  // namespace

bool RemoveNoOps(Graph& graph) {
  return RewriteEachNode(graph, [](Graph& owner, Node& node) {
    if (ReturnsItsOperand(node)) {
      owner.ReplaceUses(*node.output(), Argument(node.argument(0)));
    } else if (!node.Calls("aten._assert_tensor_metadata.default") || !node.outputs().empty()) {
      return false;
    }
    owner.Erase(node);
    return true;
  });
}

}  // namespace regraft::ir
