#include "regraft/graph/passes/no_ops.h"

#include "regraft/graph/ops/call.h"
#include "regraft/graph/passes/pass.h"

namespace regraft::ir {
namespace {

using ops::Op;

// Null unless the call returns the very tensor that it was given.
Value* ReturnedOperand(const ops::Call& call) {
  Value* self = call.operand("self");
  if (!self || call.node().outputs().size() != 1) return nullptr;
  const bool casts_to_itself = call.Is(Op::kCast) && call.node().arguments().size() == 2 &&
                               call["dtype"] == Argument(self->type().dtype);
  const bool drops_nothing = call.op() == Op::kDropout && call["train"] == Argument(false);
  return casts_to_itself || drops_nothing || call.IsInPlace(Op::kAlias) ? self : nullptr;
}

}  // namespace

bool RemoveNoOps(Graph& graph) {
  return RewriteEachNode(graph, [](Graph& owner, Node& node) {
    const ops::Call call(node);
    if (Value* operand = ReturnedOperand(call)) {
      owner.ReplaceUses(*node.output(), operand);
    } else if (!call.Is(Op::kAssertMetadata) || !node.outputs().empty()) {
      return false;
    }
    owner.Erase(node);
    return true;
  });
}

}  // namespace regraft::ir
