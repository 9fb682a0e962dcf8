#ifndef REGRAFT_GRAPH_FUSION_PLACEMENT_H_
#define REGRAFT_GRAPH_FUSION_PLACEMENT_H_

#include <string>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "regraft/graph/ir/graph.h"
#include "regraft/graph/passes/alias_analysis.h"

namespace regraft::ir {

// Adds the transfers that run a graph on `device`. Its inputs and results stay on the host.
//
// A call goes to the device once it meets a floating-point weight or a tensor that is there
// already, unless `can_run_there` says no. So arithmetic on ids and lengths, whose results the host
// must often read, stays on the host. Weights move once, at load. A tensor that is written to lives
// on the device alone, since a copy of it would go stale.
absl::StatusOr<bool> PlaceOnDevice(Graph& graph, const EffectsOracle& oracle,
                                   const std::string& device,
                                   absl::FunctionRef<bool(const Node&)> can_run_there);

}  // namespace regraft::ir

#endif  // REGRAFT_GRAPH_FUSION_PLACEMENT_H_
