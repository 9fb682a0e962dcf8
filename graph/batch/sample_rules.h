#ifndef REGRAFT_GRAPH_BATCH_SAMPLE_RULES_H_
#define REGRAFT_GRAPH_BATCH_SAMPLE_RULES_H_

#include "regraft/graph/batch/flow_state.h"
#include "regraft/graph/ops/call.h"

namespace regraft::batch {

// What a call does to the batch axis. It takes ids and their counts for fixed tensors, and gives no
// result any `bags`.
Outcome FollowSamples(const ops::Call& call, const FlowState& state);

// With one sample, a `squeeze` that may drop the batch axis gives a result of another rank.
bool MayDropBatchAxis(const ops::Call& call, const ir::Value& self, const FlowState& state);

}  // namespace regraft::batch

#endif  // REGRAFT_GRAPH_BATCH_SAMPLE_RULES_H_
