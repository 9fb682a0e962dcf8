#include "regraft/graph/batch/analysis.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "regraft/graph/batch/bag_rules.h"
#include "regraft/graph/batch/follow_axis.h"
#include "regraft/graph/batch/sample_rules.h"
#include "regraft/graph/batch/writes.h"
#include "regraft/graph/ops/call.h"

namespace regraft::batch {
namespace {

using Kind = Flow::Kind;

Flow OfSizeQuery(const ops::Call& call, const FlowState& state) {
  const ir::Value* tensor = call.operand("self");
  const Flow& flow = state.Of(tensor);
  const bool has_axis = flow.has_batch_axis() || flow.kind == Kind::kIds;
  const bool is_other_axis = has_axis && call.Is(ops::Op::kSize) &&
                             call.Axis("dim", ops::Rank(*tensor)).value_or(flow.axis) != flow.axis;
  if (flow.kind == Kind::kFixed || is_other_axis) return {};
  return {.kind = flow.ignores_empty_samples() ? Kind::kCounts : Kind::kSize};
}

Outcome OfNode(const ir::Node& node, const FlowState& state) {
  const ops::Call call(node);
  if (node.kind() == ir::NodeKind::kInput) return {{state.Of(node.output())}};
  if (node.kind() == ir::NodeKind::kOutput) return {};
  if (call.family() == ops::Family::kAssertion && node.outputs().empty()) return {};
  if (call.family() == ops::Family::kSizeQuery) return {{OfSizeQuery(call, state)}};
  if (std::optional<Outcome> outcome = WorkOnBags(call, state)) return *std::move(outcome);
  Outcome outcome = FollowSamples(call, state);
  if (!outcome.broken || outcome.broken->ignores_empty_samples) FollowIds(call, state, outcome);
  return outcome;
}

// Holds `flow` against the tensor's shape, in which the batch must be whole and on one axis only.
Flow Checked(Flow flow, const ir::Value& value, const FlowState& state) {
  if (!value.type().is_tensor() || flow.kind == Kind::kSize) return flow;
  if (ops::Rank(value) > ops::kMaxRank) return Flow::Lost();
  for (int64_t axis = 0; axis < ops::Rank(value); ++axis) {
    if (!state.FollowsBatch(value.type().sizes[axis])) continue;
    if (flow.kind == Kind::kFixed && (flow.uniform_axes >> axis & 1) != 0) {
      flow = Flow::Samples(axis);
    }
    if (!flow.has_batch_axis() || flow.axis != axis) return Flow::Lost();
  }
  if (!flow.has_batch_axis()) return flow;
  const Extent entries = flow.outer * state.batch * flow.inner;
  const int64_t first_offset = flow.kind == Kind::kOffsets ? 1 : 0;
  return entries != 0 && state.Size(value, flow.axis) == entries + first_offset ? flow
                                                                                : Flow::Lost();
}

// What can be said of a break's result: it is as good as an input.
Flow FromShape(const ir::Value& value, const FlowState& state) {
  if (value.type().kind == ir::Type::Kind::kAny) return Flow::Lost();
  const std::vector<ir::SizeExpr>& sizes = value.type().sizes;
  const auto found = std::ranges::find_if(
      sizes, [&](const ir::SizeExpr& size) { return state.FollowsBatch(size); });
  if (found == sizes.end() || !value.type().is_tensor()) return {};
  return Checked(Flow::Samples(found - sizes.begin()), value, state);
}

// Records the flows of the node's results, and says whether it is a break.
std::optional<Break> Visit(const ir::Node& node, Outcome outcome, FlowState& state) {
  const auto is_harmless = [&] { return !outcome.broken || outcome.broken->ignores_empty_samples; };
  outcome.flows.resize(node.outputs().size(), Flow::Lost());
  const auto is_size = [&](const ir::Value* operand) {
    return state.Of(operand).kind == Kind::kSize;
  };
  const bool takes_batch_size = std::ranges::any_of(node.Operands(), is_size);
  for (const ir::Value* output : node.outputs()) {
    Flow& flow = outcome.flows[output->index()];
    flow = Checked(flow, *output, state);
    // The batch size may hide in a size that the export does not explain, as in `ceil(batch / 2)`.
    if (takes_batch_size && flow.kind != Kind::kSize && output->type().is_tensor() &&
        !std::ranges::all_of(output->type().sizes, &ir::SizeExpr::known)) {
      flow.kind = Kind::kLost;
    }
    if (is_harmless() && flow.kind == Kind::kLost && output->type().is_tensor() &&
        !output->users().empty()) {
      outcome.broken = Break{"gives a tensor in which the samples cannot be told apart"};
    }
  }
  const auto is_apart = [&](const ir::Value* operand) { return state.Of(operand).apart; };
  const bool apart = !outcome.broken && std::ranges::all_of(node.Operands(), is_apart);
  for (const ir::Value* output : node.outputs()) {
    Flow flow = is_harmless() ? outcome.flows[output->index()] : FromShape(*output, state);
    flow.apart = apart;
    state.flows[output] = std::move(flow);
  }
  return outcome.broken;
}

}  // namespace

Analysis::Analysis(const ir::Graph& graph, FlowState inputs, const ir::EffectsOracle& oracle,
                   const MoreRules& more_rules)
    : state_(std::move(inputs)) {
  WriteTracker writes(graph, oracle, state_);
  for (const ir::Node* node : graph.Nodes()) {
    std::optional<Outcome> outcome = more_rules ? more_rules(*node, state_) : std::nullopt;
    std::optional<Break> broken =
        Visit(*node, outcome ? *std::move(outcome) : OfNode(*node, state_), state_);
    writes.Visit(*node, broken);
    if (broken) breaks_.emplace(node, *broken);
  }
}

const Break* Analysis::BreakAt(const ir::Node& node) const {
  const auto found = breaks_.find(&node);
  return found == breaks_.end() ? nullptr : &found->second;
}

}  // namespace regraft::batch
