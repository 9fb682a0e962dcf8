#include "regraft/graph/passes/split_cat.h"

#include <algorithm>
#include <optional>
#include <utility>

namespace regraft::ir {
namespace {

// The node's `dim`, counted from the front.
std::optional<int64_t> Axis(const Node& node) {
  if (node.argument("dim").is_none()) return 0;
  const auto* dim = node.argument("dim").As<int64_t>();
  if (!dim) return std::nullopt;
  return *dim < 0 ? *dim + std::ssize(node.output()->type().sizes) : *dim;
}

// The split that `cat` undoes, or null.
const Node* UndoneSplit(const Node& cat) {
  const std::vector<Value*> pieces = cat.Operands();
  if (!cat.Calls("aten.cat.default") || cat.outputs().size() != 1 || pieces.empty()) return nullptr;
  const Node& split = pieces[0]->producer();
  const bool is_split = split.Calls("aten.split_with_sizes.default") ||
                        split.Calls("aten.split_with_sizes_copy.default");
  const bool undone = is_split && split.argument(0).value() &&
                      std::ranges::equal(pieces, split.outputs()) && Axis(cat) &&
                      Axis(cat) == Axis(split);
  return undone ? &split : nullptr;
}

}  // namespace

bool CancelSplitAndCat(Graph& graph, const EffectsOracle& oracle) {
  const AliasAnalysis aliases(graph, oracle);
  const auto is_written = [&](const Value* value) { return aliases.IsWritten(value); };
  bool changed = false;
  for (Node* cat : graph.Nodes()) {
    const Node* split = UndoneSplit(*cat);
    if (!split || is_written(cat->output()) || is_written(split->argument(0).value()) ||
        std::ranges::any_of(split->outputs(), is_written)) {
      continue;
    }
    // Views further on were traced against a contiguous tensor.
    NodeDef whole = cat->ToDef();
    whole.target = "aten.contiguous.default";
    whole.arguments = {{"self", split->argument(0)}};
    graph.ReplaceUses(*cat->output(), graph.InsertBefore(*cat, std::move(whole)).output());
    changed = true;
  }
  return changed;
}

}  // namespace regraft::ir
