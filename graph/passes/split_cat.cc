#include "regraft/graph/passes/split_cat.h"
#include "regraft/graph/ops/call.h"

#include <algorithm>
#include <utility>

namespace regraft::ir {
namespace {

using ops::Op;

// The tensor whose split `node` undoes, or null.
Value* Rejoined(const Node& node) {
  const ops::Call cat(node);
  if (!cat.Is(Op::kCat) || node.outputs().size() != 1) return nullptr;
  const std::vector<Value*> pieces = node.Operands();
  if (pieces.empty()) return nullptr;
  const ops::Call split(pieces[0]->producer());
  const int64_t rank = ops::Rank(*node.output());
  const bool undoes = split.Is(Op::kSplitBySizes, Op::kSplitEvenly) &&
                      std::ranges::equal(pieces, split.node().outputs()) && cat.Axis("dim", rank) &&
                      cat.Axis("dim", rank) == split.Axis("dim", rank);
  return undoes ? split.operand("self") : nullptr;
}

}  // namespace

bool CancelSplitAndCat(Graph& graph, const EffectsOracle& oracle) {
  const AliasAnalysis aliases(graph, oracle);
  const auto is_written = [&](const Value* value) { return aliases.IsWritten(value); };
  bool changed = false;
  for (Node* cat : graph.Nodes()) {
    Value* source = Rejoined(*cat);
    if (!source || is_written(cat->output()) || is_written(source) ||
        std::ranges::any_of(cat->Operands(), is_written)) {
      continue;
    }
    // Views further on were traced against a contiguous tensor.
    NodeDef whole = cat->ToDef();
    whole.target = ops::NameOf(Op::kContiguous);
    whole.arguments = {{"self", source}};
    graph.ReplaceUses(*cat->output(), graph.InsertBefore(*cat, std::move(whole)).output());
    changed = true;
  }
  return changed;
}

}  // namespace regraft::ir
