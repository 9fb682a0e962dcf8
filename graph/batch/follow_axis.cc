#include "regraft/graph/batch/follow_axis.h"

#include <string>

#include "absl/container/flat_hash_map.h"

namespace regraft::batch {
namespace {

using ops::kMixed;
using ops::Op;

constexpr uint64_t kAllAxes = ~uint64_t{0};

uint64_t Bit(int64_t axis) { return uint64_t{1} << axis; }

// The result's axes along which the operand has slices that differ.
uint64_t VaryingAxes(const ops::AxisMap& map, const FlowState& state) {
  uint64_t varying = 0;
  for (int64_t axis = 0; axis < std::ssize(map.axes); ++axis) {
    if (map.axes[axis] != kMixed && !IsUniform(*map.operand, axis, state)) {
      varying |= Bit(map.axes[axis]);
    }
  }
  return varying;
}

}  // namespace

Operands DataOperands(const ops::Call& call, const FlowState& state) {
  const bool lends_other = call.op() == Op::kCastAs || call.op() == Op::kReshapeAs;
  Operands operands;
  for (const auto& [name, argument] : call.node().arguments()) {
    if (name == "self" && call.family() == ops::Family::kFill) continue;
    if (name == "other" && lends_other) continue;
    const bool is_shape = ops::IsATen(call.node().target()) &&
                          (name == "size" || name == "sizes" || name == "shape" ||
                           ((name == "repeats" || name == "dims") && call.op() == Op::kRepeat));
    argument.ForEachItem([&](const ir::Argument& item) {
      if (item.value() && !(is_shape && state.Of(item.value()).kind == Flow::Kind::kSize)) {
        operands.push_back(item.value());
      }
    });
  }
  return operands;
}

Outcome FollowAxis(const ops::AxisMaps& maps, const Operands& carriers, const FlowState& state) {
  absl::flat_hash_map<const ir::Value*, int> unexplained_uses;
  for (const ir::Value* operand : carriers) ++unexplained_uses[operand];
  std::optional<Flow> result;
  uint64_t varying = 0;
  bool reads_ends = false;
  for (const ops::AxisMap& map : maps) {
    const auto uses = unexplained_uses.find(map.operand);
    if (uses == unexplained_uses.end()) {
      varying |= VaryingAxes(map, state);
      continue;
    }
    const Flow& given = state.Of(map.operand);
    if (!given.has_batch_axis() && given.kind != Flow::Kind::kIds) continue;
    if (given.axis >= std::ssize(map.axes) || map.axes[given.axis] == kMixed) {
      return Outcome::Mixes("works across the batch axis");
    }
    const Flow flow{given.kind, map.axes[given.axis], given.outer, given.inner};
    if (result && !result->AsNumbers().SameLayout(flow.AsNumbers())) {
      return Outcome::Mixes("pairs samples with one another");
    }
    reads_ends |= result && result->kind != flow.kind;
    result = flow;
    --uses->second;  // Once, since a second use may be one that the maps do not list.
  }
  for (const auto& [operand, uses] : unexplained_uses) {
    if (uses > 0) result.reset();
  }
  if (!result) return Outcome::Mixes("reads the batch size, or a whole batch, for each sample");
  if ((varying & Bit(result->axis)) != 0) {
    return Outcome::Mixes("lines the batch axis up with an axis that is not the batch");
  }
  return reads_ends ? Outcome::MixesIds({result->AsNumbers()}, kReadsEnds) : Outcome{{*result}};
}

// In row-major order the entries are [before, count, after], and that stays true in the new shape.
std::optional<Flow> FollowReshape(const ir::Value& from, const ir::Value& to, const Extent& count,
                                  const FlowState& state) {
  Flow flow = state.Of(&from);
  for (int64_t axis = 0; axis < flow.axis; ++axis) flow.outer = flow.outer * state.Size(from, axis);
  for (flow.axis = 0; flow.axis < ops::Rank(to); ++flow.axis) {
    const Extent size = state.Size(to, flow.axis);
    flow.inner = size / (flow.outer * count);
    if (flow.inner.known()) return flow.inner == 0 ? std::nullopt : std::optional(flow);
    flow.outer = flow.outer / size;
  }
  return std::nullopt;
}

uint64_t UniformAxes(const ops::Call& call, const FlowState& state) {
  if (call.family() == ops::Family::kFill) return kAllAxes;
  if (const ir::Value* self = call.operand("self"); self && IsReshape(call)) {
    const uint64_t axes = state.Of(self).uniform_axes;
    return axes == kAllAxes || self->type() == call.node().output()->type() ? axes : 0;
  }
  const std::optional<ops::AxisMaps> maps = ops::AxisMapsOf(call.node());
  if (!maps) return 0;
  uint64_t reached = 0;
  uint64_t varying = 0;
  for (const ops::AxisMap& map : *maps) {
    for (const int64_t axis : map.axes) reached |= axis == kMixed ? 0 : Bit(axis);
    varying |= VaryingAxes(map, state);
  }
  if (call.op() == Op::kExpand || call.op() == Op::kRepeat) {  // They add axes at the front.
    const int64_t added = ops::Rank(*call.node().output()) - ops::Rank(*maps->front().operand);
    reached |= added > 0 ? Bit(added) - 1 : 0;
  }
  return reached & ~varying;
}

bool IsUniform(const ir::Value& value, int64_t axis, const FlowState& state) {
  return (state.Of(&value).uniform_axes & Bit(axis)) != 0 || value.type().sizes[axis] == 1;
}

}  // namespace regraft::batch
