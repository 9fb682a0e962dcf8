#include "regraft/graph/batch/sample_rules.h"

#include <algorithm>
#include <optional>
#include <utility>
#include <vector>

#include "regraft/graph/batch/follow_axis.h"
#include "regraft/graph/ops/match.h"

namespace regraft::batch {
namespace {

using Kind = Flow::Kind;
using ops::Family;
using ops::Op;
using ops::Rank;
using Rule = std::optional<Outcome>;  // Nothing if it does not apply.

Outcome ForAll(const ops::Call& call, const Flow& flow) {
  return {std::vector(call.node().outputs().size(), flow)};
}

// The running totals of lengths, taken as mere numbers, depend on the samples before.
Outcome AsNumbers(Outcome outcome) {
  for (Flow& flow : outcome.flows) {
    if (flow.kind != Kind::kEnds) continue;
    flow.kind = Kind::kSamples;
    outcome.broken = Break{kReadsEnds, true};
  }
  return outcome;
}

Rule Reshape(const ops::Call& call, const ir::Value& self, const FlowState& state) {
  if (state.Of(&self).kind == Kind::kOffsets) return std::nullopt;
  std::optional<Flow> flow = FollowReshape(self, *call.node().output(), state.batch, state);
  if (!flow) return Outcome::Mixes("breaks up the batch axis");
  flow->bags = {};
  if (state.has_several || !MayDropBatchAxis(call, self, state)) return AsNumbers({{*flow}});
  return Outcome::MixesIds(AsNumbers({{*flow}}).flows, "drops the batch axis of a single sample");
}

// Whole batches end to end.
Rule Join(const ops::Call& call, const FlowState& state) {
  const std::vector<ir::Value*> parts = call.node().Operands();
  const Flow& last = state.Of(parts.back());
  if (call.Axis("dim", Rank(*parts.back())) != last.axis) return std::nullopt;
  Flow joined{Kind::kSamples, last.axis, 0, last.inner, true};
  for (const ir::Value* part : parts) {
    const Flow& flow = state.Of(part);
    if ((flow.kind != Kind::kSamples && flow.kind != Kind::kEnds) || flow.axis != joined.axis ||
        flow.inner != joined.inner) {
      return std::nullopt;
    }
    joined.outer = joined.outer + flow.outer;
    joined.zero_if_empty &= flow.zero_if_empty;
    if (flow.kind == Kind::kEnds) joined.kind = Kind::kEnds;
  }
  return AsNumbers({{joined}});
}

// Consecutive pieces, each of whole batches.
Rule Cut(const ops::Call& call, const ir::Value& self, const FlowState& state) {
  Flow flow = state.Of(&self);
  const Extent unit = state.batch * flow.inner;
  const ir::Argument& start = call["start"];
  const auto* first = start.As<int64_t>();
  if (flow.kind == Kind::kOffsets || call.Axis("dim", Rank(self)) != flow.axis ||
      !(call["step"].is_none() || call["step"] == ir::Argument(1)) ||
      !(start.is_none() || (first && *first >= 0 && (*first / unit).known()))) {
    return std::nullopt;
  }
  Outcome pieces;
  flow.bags = {};
  for (const ir::Value* piece : call.node().outputs()) {
    flow.outer = state.Size(*piece, flow.axis) / unit;
    if (!flow.outer.known() || flow.outer == 0) return std::nullopt;
    pieces.flows.push_back(flow);
  }
  if (flow.kind == Kind::kEnds) {
    pieces.broken = Break{kReadsEnds, true};  // They may not start at 0.
  }
  return pieces;
}

// Each entry, several times in a row.
Rule RepeatEach(const ops::Call& call, const ir::Value& self, const FlowState& state) {
  const Flow& flow = state.Of(&self);
  if (flow.kind != Kind::kSamples || call.Axis("dim", Rank(self)) != flow.axis) return std::nullopt;
  const Extent inner = state.Size(*call.node().output(), flow.axis) / (flow.outer * state.batch);
  return Outcome{{{Kind::kSamples, flow.axis, flow.outer, inner}}};
}

// Whether `index` is `arange(batch)`, with any number of new axes after its own.
bool NumbersSamples(ir::Value* index, const FlowState& state) {
  using ops::Made;
  const ops::Pattern from_zero = Made(
      Op::kArange, {{"start", ops::None() | ops::Equal(0)}, {"step", ops::None() | ops::Equal(1)}});
  if (state.Size(*index, 0) != state.batch) return false;
  if (state.written.contains(index)) return false;
  const ops::Pattern widened = Made(Op::kUnsqueeze, {{"self", ops::Capture(index)}});
  for (int64_t added = 0; added < ops::kMaxRank && widened.Matches(index);) ++added;
  return from_zero.Matches(index) && index->type().dtype.starts_with("int");
}

// `x[arange(batch), i]` takes each sample's entries from that sample.
Rule IndexOwnSample(const ops::Call& call, const ir::Value& self, Operands carriers,
                    const FlowState& state) {
  const Flow& flow = state.Of(&self);
  const auto* indices = call["indices"].As<ir::Argument::List>();
  std::optional<ops::AxisMaps> maps = ops::AxisMapsOf(call.node());
  if (!maps || !flow.SameLayout(Flow::Samples(flow.axis)) || flow.axis >= std::ssize(*indices)) {
    return std::nullopt;
  }
  ir::Value* numbers = (*indices)[flow.axis].value();
  if (!numbers || std::ranges::count(call.node().Operands(), numbers) != 1 ||
      !NumbersSamples(numbers, state)) {
    return std::nullopt;
  }
  const auto own = std::ranges::find(*maps, numbers, &ops::AxisMap::operand);
  maps->front().axes[flow.axis] = own->axes[0];
  maps->erase(own);
  std::erase(carriers, numbers);
  return FollowAxis(*maps, carriers, state);
}

// The few calls that work along the batch axis and are still safe.
Rule AlongBatchAxis(const ops::Call& call, const Operands& carriers, const FlowState& state) {
  if (call.op() == Op::kCat) return Join(call, state);
  const ir::Value* self = call.operand("self");
  if (!self || !state.Of(self).has_batch_axis()) return std::nullopt;
  if (call.Is(Op::kIndex)) return IndexOwnSample(call, *self, carriers, state);
  if (carriers != Operands{self}) return std::nullopt;
  if (call.Is(Op::kSlice, Op::kNarrow, Op::kSplitBySizes, Op::kSplitEvenly)) {
    return Cut(call, *self, state);
  }
  if (call.Is(Op::kRepeatEach)) return RepeatEach(call, *self, state);
  // Offsets can only be squeezed, and the axis maps do that, for running totals too.
  const bool squeezes_ends = call.op() == Op::kSqueeze && state.Of(self).kind == Kind::kEnds &&
                             !MayDropBatchAxis(call, *self, state) && ops::AxisMapsOf(call.node());
  return IsReshape(call) && !squeezes_ends ? Reshape(call, *self, state) : std::nullopt;
}

// Whether each entry of the result is a copy of one of the `carriers`'.
bool OnlyMoves(const ops::Call& call, const ops::AxisMaps& maps, const FlowState& state) {
  const auto carries = [&](const ops::AxisMap& map) {
    return state.Of(map.operand).has_batch_axis();
  };
  return (call.family() == Family::kJoin || call.family() == Family::kView ||
          call.family() == Family::kCopy) &&
         std::ranges::all_of(maps, carries);
}

Outcome AcrossOtherAxes(const ops::Call& call, const Operands& carriers, const FlowState& state) {
  const auto is_zero_if_empty = [&](const ir::Value* value) {
    return state.Of(value).zero_if_empty;
  };
  // A split may have thousands of results, and they all have the same maps.
  const size_t distinct = call.family() == Family::kView ? 1 : call.node().outputs().size();
  Outcome all;
  bool only_moves = false;
  for (size_t result = 0; result < distinct; ++result) {
    const std::optional<ops::AxisMaps> maps = ops::AxisMapsOf(call.node(), result);
    if (!maps && result > 0) break;
    if (!maps) {
      return Outcome::Mixes(IsReshape(call) ? "breaks up the batch axis"
                                            : "is not known to keep samples apart");
    }
    Outcome one = FollowAxis(*maps, carriers, state);
    if (one.broken) return one;
    Flow& flow = all.flows.emplace_back(one.flows[0]);
    only_moves = OnlyMoves(call, *maps, state);
    if (!only_moves && flow.kind == Kind::kOffsets) return Outcome::Mixes("computes with offsets");
    flow.zero_if_empty = only_moves && std::ranges::all_of(carriers, is_zero_if_empty);
  }
  if (distinct == 1) all = ForAll(call, all.flows[0]);
  return only_moves ? all : AsNumbers(std::move(all));
}

}  // namespace

bool MayDropBatchAxis(const ops::Call& call, const ir::Value& self, const FlowState& state) {
  if (call.op() != Op::kSqueeze || state.is_static) return false;
  bool names_it = false;
  call["dim"].ForEachItem([&](const ir::Argument& dim) {
    names_it |= dim.is_none() || ops::ReadAxis(dim, Rank(self)) == state.Of(&self).axis;
  });
  return names_it && state.Of(&self).outer * state.Of(&self).inner == 1;
}

Outcome FollowSamples(const ops::Call& call, const FlowState& state) {
  const ir::Node& node = call.node();
  Operands carriers = DataOperands(call, state);
  std::erase_if(carriers, [&](auto* value) { return state.Of(value).ignores_empty_samples(); });
  if (carriers.empty()) {
    return ForAll(call,
                  {.uniform_axes = node.outputs().size() == 1 ? UniformAxes(call, state) : 0});
  }
  if (node.outputs().empty()) return Outcome::Mixes("is not known to keep samples apart");

  const auto is_size = [&](const ir::Value* value) { return state.Of(value).kind == Kind::kSize; };
  const auto is_scalar = [](const ir::Value* value) { return value->type().is_scalar(); };
  if (std::ranges::all_of(carriers, is_size) &&
      (call.Is(Op::kArange, Op::kUnsqueeze) || (std::ranges::all_of(node.Operands(), is_scalar) &&
                                                std::ranges::all_of(node.outputs(), is_scalar)))) {
    return ForAll(call, {.kind = Kind::kSize});
  }
  if (Rule outcome = AlongBatchAxis(call, carriers, state)) return *std::move(outcome);
  return AcrossOtherAxes(call, carriers, state);
}

}  // namespace regraft::batch
