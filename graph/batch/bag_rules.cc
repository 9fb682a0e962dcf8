#include "regraft/graph/batch/bag_rules.h"

#include <algorithm>
#include <string_view>

#include "regraft/graph/batch/follow_axis.h"
#include "regraft/graph/ops/bags.h"
#include "regraft/graph/ops/match.h"

namespace regraft::batch {
namespace {

using Kind = Flow::Kind;
using ops::Op;
using ops::Rank;
using Rule = std::optional<Outcome>;  // Nothing if it does not apply.

constexpr std::string_view kMixesIds = "works across the ids of different samples";

Rule OnLengths(const ops::Call& call, const ir::Value& self, const FlowState& state) {
  const Flow& flow = state.Of(&self);
  const Bags bags = HoldsLengths(*call.node().output()) ? flow.bags : Bags();
  const bool is_along = ops::Axis(flow.axis, Rank(self)).Matches(call["dim"]);
  if (flow.is_lengths() && call.Is(Op::kCumsum) && is_along) {
    return Outcome{{{.kind = Kind::kEnds, .axis = flow.axis, .outer = flow.outer, .bags = bags}}};
  }
  if (flow.is_lengths() && call.Is(Op::kSum) && (is_along || call["dim"].is_none())) {
    return Outcome{{{.kind = Kind::kCounts, .bags = is_along && flow.outer == 1 ? bags : Bags()}}};
  }
  if (flow.kind == Kind::kOffsets && call.Is(Op::kDiff) && is_along &&
      call.node().Operands().size() == 1 && call["n"] == ir::Argument(1)) {
    return Outcome{{{Kind::kSamples, flow.axis, flow.outer, 1, true, 0, bags}}};
  }
  return std::nullopt;
}

// A first offset, in front of the running totals.
Rule CompleteOffsets(const ops::Call& call, const FlowState& state) {
  const std::vector<ir::Value*> parts = call.node().Operands();
  if (parts.size() != 2) return std::nullopt;
  Flow flow = state.Of(parts[1]);
  if (flow.kind != Kind::kEnds || call.Axis("dim", Rank(*parts[1])) != flow.axis ||
      !state.Of(parts[0]).ignores_empty_samples() || state.Size(*parts[0], flow.axis) != 1) {
    return std::nullopt;
  }
  flow.kind = Kind::kOffsets;
  const ops::Pattern zeros =
      ops::Made(Op::kZeros) | ops::Made(Op::kFull, {{"fill_value", ops::Number(0)}});
  // A write would have cleared the uniform axes.
  if (zeros.Matches(parts[0]) && state.Of(parts[0]).uniform_axes != 0) return Outcome{{flow}};
  return Outcome::MixesIds({flow}, "makes offsets that may not start at 0");
}

// Ids, cut by the counts of each key in turn.
Rule SplitByKey(const ops::Call& call, const ir::Value& self, const FlowState& state) {
  Flow flow = state.Of(&self);
  const auto* sizes = call["split_sizes"].As<ir::Argument::List>();
  if (flow.kind != Kind::kIds || call.Axis("dim", Rank(self)) != flow.axis || !sizes ||
      std::ssize(*sizes) != flow.bags.keys) {
    return std::nullopt;
  }
  const Bags all = flow.bags;
  Outcome pieces;
  for (const ir::Argument& size : *sizes) {
    const Flow& count = state.Of(size.value());
    flow.bags = all.Keys(std::ssize(pieces.flows), 1);
    if (count.kind != Kind::kCounts || count.bags != flow.bags) return std::nullopt;
    pieces.flows.push_back(flow);
  }
  return pieces;
}

// The key whose row of `self` is the call's result `result`, if `self` has a row for each.
std::optional<int64_t> PickedKey(const ops::Call& call, const ir::Value& self, int64_t result,
                                 const FlowState& state) {
  const Flow& flow = state.Of(&self);
  const bool has_rows = flow.kind == Kind::kCounts
                            ? Rank(self) == 1
                            : Rank(self) == 2 && flow.axis == 1 && flow.outer == 1;
  if (!has_rows || state.Size(self, 0) != flow.bags.keys || call.Axis("dim", Rank(self)) != 0) {
    return std::nullopt;
  }
  if (call.Is(Op::kUnbind)) return result;
  if (call.Is(Op::kSelect)) return call.Axis("index", flow.bags.keys);
  const bool is_one_row = call.Is(Op::kSlice) && state.Size(*call.node().output(), 0) == 1;
  return is_one_row ? call.Axis("start", flow.bags.keys) : std::nullopt;
}

// The bags that a result of the call has the lengths, offsets or counts of.
Bags BagsOfResult(const ops::Call& call, const ir::Value& result, const FlowState& state) {
  const ir::Value* self = call.operand("self");
  const Bags& bags = state.Of(self).bags;
  if (!bags.known() || !HoldsLengths(*self)) return {};
  if (const auto key = PickedKey(call, *self, static_cast<int64_t>(result.index()), state)) {
    return bags.Keys(*key, 1);
  }
  const bool keeps_order =
      IsReshape(call) || call.Is(Op::kAlias, Op::kUnsqueeze, Op::kClone, Op::kContiguous, Op::kCast,
                                 Op::kCastCopy, Op::kCastAs);
  return (keeps_order && HoldsLengths(result)) || call.Is(Op::kItem) ? bags : Bags();
}

// The flow of a result that is computed from `ids` and fixed values, id by id.
std::optional<Flow> PerId(const ops::Call& call, const ir::Value& result, const Operands& ids,
                          const FlowState& state) {
  const Flow& first = state.Of(ids[0]);
  const Extent count = state.Size(*ids[0], first.axis);
  std::optional<Flow> flow;
  if (IsReshape(call)) {
    flow = FollowReshape(*ids[0], result, count, state);
  } else if (const auto maps = ops::AxisMapsOf(call.node(), result.index())) {
    const Outcome followed = FollowAxis(*maps, ids, state);
    if (!followed.broken) flow = followed.flows[0];
  }
  const auto is_same = [&](const ir::Value* other) { return state.Of(other).bags == first.bags; };
  if (!flow || flow->kind != Kind::kIds || flow->outer * flow->inner != 1 ||
      state.Size(result, flow->axis) != count || !std::ranges::all_of(ids, is_same)) {
    return std::nullopt;
  }
  flow->bags = first.bags;
  return flow;
}

}  // namespace

bool HoldsLengths(const ir::Value& value) {
  return value.type().dtype == "int32" || value.type().dtype == "int64";
}

Rule WorkOnBags(const ops::Call& call, const FlowState& state) {
  if (call.node().outputs().empty()) return std::nullopt;
  if (call.Is(Op::kCat)) return CompleteOffsets(call, state);
  if (call.Is(Op::kEmbeddingBag)) {
    const ir::Value* offsets = call.operand("offsets");
    if (!state.Of(offsets).has_batch_axis()) return std::nullopt;
    Rule pooled = RowForEachBag(
        offsets, {call.operand("indices"), call.operand("per_sample_weights")}, state);
    if (pooled && ops::HasLastOffset(call) &&
        state.Of(call.operand("weight")).kind == Kind::kFixed) {
      return pooled;
    }
    return Outcome::Mixes("needs offsets with include_last_offset=True");
  }
  const ir::Value* self = call.operand("self");
  if (!self) return std::nullopt;
  if (call.Is(Op::kSplitBySizes)) return SplitByKey(call, *self, state);
  return call.Is(Op::kCumsum, Op::kSum, Op::kDiff) ? OnLengths(call, *self, state) : std::nullopt;
}

Rule RowForEachBag(const ir::Value* offsets, const Operands& per_id, const FlowState& state) {
  const Flow& bounds = state.Of(offsets);
  if (bounds.kind != Kind::kOffsets || Rank(*offsets) != 1) return std::nullopt;
  Outcome rows{{{.kind = Kind::kSamples, .outer = bounds.outer}}};
  for (const ir::Value* value : per_id) {
    const Flow& flow = state.Of(value);
    if (!flow.ignores_empty_samples()) return std::nullopt;
    if (value && !(flow.SameLayout(Flow::Ids({})) && flow.bags == bounds.bags)) {
      rows.broken = Break{"cuts ids by offsets that may not be theirs", true};
    }
  }
  return rows;
}

void FollowIds(const ops::Call& call, const FlowState& state, Outcome& outcome) {
  const ir::Node& node = call.node();
  Operands varying = DataOperands(call, state);
  std::erase_if(varying, [&](auto* value) { return state.Of(value).kind == Kind::kFixed; });
  const auto count = [&](Kind kind) {
    return std::ranges::count_if(varying,
                                 [&](auto* value) { return state.Of(value).kind == kind; });
  };
  const bool has_ids = count(Kind::kIds) > 0;
  const bool has_counts = count(Kind::kCounts) > 0;
  const bool only_counts = count(Kind::kCounts) == std::ssize(varying);
  const bool reshapes_ids = IsReshape(call) && state.Of(call.operand("self")).kind == Kind::kIds;
  if (reshapes_ids) varying = {call.operand("self")};  // Its shape may hold their count.
  const auto is_scalar = [](const ir::Value* value) { return value->type().is_scalar(); };
  const bool is_arithmetic = std::ranges::all_of(node.Operands(), is_scalar);

  bool is_followed = !node.outputs().empty() || (!has_ids && !has_counts);
  for (size_t i = 0; i < outcome.flows.size(); ++i) {
    const ir::Value& result = *node.output(i);
    Flow& flow = outcome.flows[i];
    if (has_ids) {
      const std::optional<Flow> per_id = is_followed && flow.kind == Kind::kFixed
                                             ? PerId(call, result, varying, state)
                                             : std::nullopt;
      flow = per_id.value_or(flow);
      is_followed &= per_id.has_value();
    } else if (!has_counts) {
      if (flow.has_batch_axis()) flow.bags = BagsOfResult(call, result, state);
    } else if (const Bags bags = BagsOfResult(call, result, state);
               only_counts && (bags.known() || (is_arithmetic && is_scalar(&result)))) {
      flow = {.kind = Kind::kCounts, .bags = bags};
    } else {
      is_followed = false;
    }
  }
  if (!is_followed) outcome.broken = Break{kMixesIds, true};
}

}  // namespace regraft::batch
