#ifndef REGRAFT_GRAPH_OPS_AXIS_MAPS_H_
#define REGRAFT_GRAPH_OPS_AXIS_MAPS_H_

#include <cstddef>
#include <cstdint>
#include <optional>
#include <vector>

#include "regraft/graph/ir/graph.h"

namespace regraft::ops {

inline constexpr int64_t kMixed = -1;
inline constexpr int64_t kMaxRank = 63;

// Where each axis of one operand goes in a result. Slice `i` of the result's axis is computed from
// slice `i` of the axes that go there, in the same way for every `i`. Any other axis is kMixed.
// For `softmax(x, dim=1)` of three axes, it is {0, kMixed, 2}.
struct AxisMap {
  const ir::Value* operand;
  std::vector<int64_t> axes;
};

// Each slice of the result may depend on all of an operand that is not listed.
using AxisMaps = std::vector<AxisMap>;

// Those of the node's result number `result`. Nothing for an operator that has no rule, or for
// arguments that its rule does not cover. Rules look at ranks and constant arguments, never at a
// size that might equal another by chance. So a reshape has none.
std::optional<AxisMaps> AxisMapsOf(const ir::Node& node, size_t result = 0);

}  // namespace regraft::ops

#endif  // REGRAFT_GRAPH_OPS_AXIS_MAPS_H_
