#ifndef REGRAFT_GRAPH_BATCH_FOLLOW_AXIS_H_
#define REGRAFT_GRAPH_BATCH_FOLLOW_AXIS_H_

#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "regraft/graph/batch/flow_state.h"
#include "regraft/graph/ops/axis_maps.h"
#include "regraft/graph/ops/call.h"

// Takes an axis of samples, or of ids, from a call's operands to its result.
namespace regraft::batch {

using Operands = std::vector<const ir::Value*>;

inline constexpr std::string_view kReadsEnds = "computes with running totals of lengths";

// The operands whose entries the call reads, once for each use. Not among them are tensors that
// only lend their dtype or shape, and batch sizes that only give the result its shape.
Operands DataOperands(const ops::Call& call, const FlowState& state);

// The flow of a result that has `maps`. The axes of all `carriers` must go to one of its axes,
// along which no other operand may vary. The flow says nothing of zeros or of bags.
Outcome FollowAxis(const ops::AxisMaps& maps, const Operands& carriers, const FlowState& state);

// The flow of `to`, which is `from` in another shape. `count` is how many samples or ids `from`
// has. Nothing unless they all stay on one axis.
std::optional<Flow> FollowReshape(const ir::Value& from, const ir::Value& to, const Extent& count,
                                  const FlowState& state);

// Whether the call gives its operand's entries in the same order, in another shape.
inline bool IsReshape(const ops::Call& call) {
  return call.op() == ops::Op::kReshape || call.op() == ops::Op::kReshapeAs ||
         call.op() == ops::Op::kSqueeze;
}

// Flow::uniform_axes for the one result of a call whose operands ignore empty samples.
uint64_t UniformAxes(const ops::Call& call, const FlowState& state);

bool IsUniform(const ir::Value& value, int64_t axis, const FlowState& state);

}  // namespace regraft::batch

#endif  // REGRAFT_GRAPH_BATCH_FOLLOW_AXIS_H_
