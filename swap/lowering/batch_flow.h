#ifndef REGRAFT_SWAP_LOWERING_BATCH_FLOW_H_
#define REGRAFT_SWAP_LOWERING_BATCH_FLOW_H_

#include <vector>

#include "absl/status/statusor.h"
#include "regraft/graph/ir/graph.h"
#include "regraft/graph/passes/alias_analysis.h"
#include "regraft/swap/lowering/flow_state.h"

namespace regraft::swap {

// Follows the batch axis from the inputs, whose flows `state` has, and gives the flow of each of
// the graph's results, which is unchanged or has an axis. Refuses at the first node that might let
// padding reach a real sample, and names it.
absl::StatusOr<std::vector<Flow>> FollowBatch(const ir::Graph& graph, FlowState state,
                                              const ir::EffectsOracle& oracle);

}  // namespace regraft::swap

#endif  // REGRAFT_SWAP_LOWERING_BATCH_FLOW_H_
