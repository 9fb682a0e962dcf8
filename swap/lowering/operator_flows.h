#ifndef REGRAFT_SWAP_LOWERING_OPERATOR_FLOWS_H_
#define REGRAFT_SWAP_LOWERING_OPERATOR_FLOWS_H_

#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "regraft/graph/ir/graph.h"
#include "regraft/swap/lowering/flow_state.h"

namespace regraft::swap {

// The error for a graph that cannot be padded.
inline absl::Status Refusal(std::string_view what) { return absl::FailedPreconditionError(what); }

// The flow of each result of an operator's call. An error completes the sentence "the operator...".
absl::StatusOr<std::vector<Flow>> OperatorFlows(const ir::Node& node, const FlowState& state);

}  // namespace regraft::swap

#endif  // REGRAFT_SWAP_LOWERING_OPERATOR_FLOWS_H_
