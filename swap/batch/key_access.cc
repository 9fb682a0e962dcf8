#include "regraft/swap/batch/key_access.h"

#include <algorithm>
#include <vector>

#include "regraft/graph/batch/bag_rules.h"

namespace regraft::swap {
namespace {

using batch::Bags;
using batch::Flow;
using batch::FlowState;
using batch::Outcome;
using ops::Op;
using Kind = Flow::Kind;
using Rule = std::optional<Outcome>;  // Nothing if it does not apply.

Flow CountOf(Bags bags) { return {.kind = Kind::kCounts, .bags = bags}; }

// The bags whose ids `value` counts. Not known unless it does.
Bags Counted(const ir::Value* value, const FlowState& state) {
  const Flow& flow = state.Of(value);
  return flow.kind == Kind::kCounts && !state.written.contains(value) ? flow.bags : Bags();
}

Rule StackCounts(const ir::Node& node, const FlowState& state) {
  const std::vector<ir::Value*> counts = node.Operands();
  const Bags first = Counted(counts[0], state);
  for (int64_t i = 0; i < std::ssize(counts); ++i) {
    if (ops::Rank(*counts[i]) != 0 || Counted(counts[i], state) != first.Keys(i, 1)) return {};
  }
  return first.known() ? Rule({{CountOf(first.Keys(0, std::ssize(counts)))}}) : std::nullopt;
}

// The keys whose counts `node` turns into starts, if those are a container's from its first.
Bags KeysSummedBy(const ir::Node& node, const FlowState& state) {
  if (!node.target().starts_with("fbgemm.asynchronous_complete_cumsum.")) return {};
  const ir::Value* counts = node.argument(0).value();
  const Bags bags = Counted(counts, state);
  const bool has_each =
      bags.known() && ops::Rank(*counts) == 1 && state.Size(*counts, 0) == bags.keys;
  return has_each && bags.first_key == 0 && batch::HoldsLengths(*counts) ? bags : Bags();
}

Rule UnbindStarts(const ir::Node& node, const ir::Value& starts, const FlowState& state) {
  const Bags all = KeysSummedBy(starts.producer(), state);
  if (!all.known() || state.written.contains(&starts) || std::ssize(node.outputs()) != all.keys + 1)
    return std::nullopt;
  Outcome each;
  for (int64_t key = 0; key <= all.keys; ++key) each.flows.push_back(CountOf(all.Keys(key, 0)));
  return each;
}

Rule CutIds(const ops::Call& call, Flow ids, const FlowState& state) {
  const Bags all = ids.bags;
  const ir::Argument& start = call["start"];
  const Bags from = start == ir::Argument(0) ? all.Keys(0, 0) : Counted(start.value(), state);
  if (all.first_key != 0 || from != all.Keys(from.first_key, 0) || from.first_key >= all.keys)
    return std::nullopt;
  ids.bags = from.Keys(0, 1);
  const bool ends_with_key = call.Is(Op::kNarrow)
                                 ? Counted(call.operand("length"), state) == ids.bags
                                 : Counted(call.operand("end"), state) == from.Keys(1, 0);
  return ends_with_key ? Rule({{ids}}) : std::nullopt;
}

Rule CutLengths(const ops::Call& call, const Bags& all, const FlowState& state) {
  const ir::Argument& start = call["start"];
  const batch::Extent first = start.value()         ? state.Size(*start.value(), 0)
                              : start.As<int64_t>() ? *start.As<int64_t>()
                                                    : batch::Extent();
  const std::optional<int64_t> key = first == 0 ? 0 : (first / state.batch).constant();
  if (!key || *key < 0 || *key >= all.keys || state.Size(*call.node().output(), 0) != state.batch)
    return std::nullopt;
  return Outcome{{Flow::Lengths(all.Keys(*key, 1))}};
}

}  // namespace

Rule AccessOneKey(const ops::Call& call, const FlowState& state) {
  const ir::Node& node = call.node();
  const std::vector<ir::Value*> operands = node.Operands();
  if (operands.empty() || node.outputs().empty()) return std::nullopt;
  if (call.Is(Op::kStack)) return StackCounts(node, state);
  if (call.Is(Op::kUnbind)) return UnbindStarts(node, *operands[0], state);
  if (KeysSummedBy(node, state).known()) return Outcome{{CountOf({})}};
  if (const Bags bags = Counted(operands[0], state);
      call.Is(Op::kScalarTensor) && bags.known() && batch::HoldsLengths(*node.output())) {
    return Outcome{{CountOf(bags)}};
  }
  const ir::Value* self = call.operand("self");
  const Flow& flow = state.Of(self);
  const bool takes_a_run =
      call.Is(Op::kNarrow) || (call.Is(Op::kSlice) && call["step"] == ir::Argument(1));
  if (!takes_a_run || !flow.bags.known() || ops::Rank(*self) != 1) return std::nullopt;
  if (flow.SameLayout(Flow::Ids({}))) return CutIds(call, flow, state);
  return flow.is_lengths() && flow.outer == flow.bags.keys ? CutLengths(call, flow.bags, state)
                                                           : std::nullopt;
}

}  // namespace regraft::swap
