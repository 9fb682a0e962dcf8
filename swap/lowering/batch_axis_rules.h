#ifndef REGRAFT_SWAP_LOWERING_BATCH_AXIS_RULES_H_
#define REGRAFT_SWAP_LOWERING_BATCH_AXIS_RULES_H_

#include <optional>
#include <vector>

#include "regraft/graph/ir/graph.h"
#include "regraft/swap/lowering/flow_state.h"

namespace regraft::swap {

// The results' flows, if `node` is one of the few calls that work along the batch axis and are
// still safe: it reshapes, joins or splits whole batches, or it reads lengths or offsets, to which
// empty bags add nothing.
std::optional<std::vector<Flow>> AlongBatchAxis(const ir::Node& node, const FlowState& state);

// Whether `node` gives its operand's entries in the same order, in another shape.
bool IsReshape(const ir::Node& node);

}  // namespace regraft::swap

#endif  // REGRAFT_SWAP_LOWERING_BATCH_AXIS_RULES_H_
