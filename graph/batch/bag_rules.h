#ifndef REGRAFT_GRAPH_BATCH_BAG_RULES_H_
#define REGRAFT_GRAPH_BATCH_BAG_RULES_H_

#include <optional>
#include <vector>

#include "regraft/graph/batch/flow_state.h"
#include "regraft/graph/ops/call.h"

// What calls do to ids, and to the lengths and offsets that tie them to samples.
namespace regraft::batch {

// Whether its dtype keeps a length or a count of ids as it is.
bool HoldsLengths(const ir::Value& value);

// For the calls that turn lengths into offsets or counts and back, cut ids by key, or pool them.
// Nothing for any other.
std::optional<Outcome> WorkOnBags(const ops::Call& call, const FlowState& state);

// For a call that makes one row of each bag. `per_id` are ids or their rows, of which some may be
// null. Nothing unless `offsets` are some.
std::optional<Outcome> RowForEachBag(const ir::Value* offsets,
                                     const std::vector<const ir::Value*>& per_id,
                                     const FlowState& state);

// Adds to `outcome`, which FollowSamples gave, what becomes of ids, counts and bags.
void FollowIds(const ops::Call& call, const FlowState& state, Outcome& outcome);

}  // namespace regraft::batch

#endif  // REGRAFT_GRAPH_BATCH_BAG_RULES_H_
