#ifndef REGRAFT_GRAPH_PLANNING_PLACEMENT_H_
#define REGRAFT_GRAPH_PLANNING_PLACEMENT_H_

#include <string_view>

#include "regraft/graph/ir/graph.h"
#include "regraft/graph/planning/fusion.h"

namespace regraft {

// (self, device): the tensor on that device, which is `self` if it is there already.
inline constexpr std::string_view kTransferOperator = "regraft.transfer";

// Adds the transfers that run a graph on planning's device. Its inputs and results stay on the
// host.
//
// A call goes to the device once it meets a floating-point weight or a tensor that is there
// already, if it has a kernel there. So arithmetic on ids and lengths, whose results the host
// must often read, stays on the host. Weights move once, at load. A tensor that is written to lives
// on the device alone, since a copy of it would go stale.
absl::StatusOr<bool> PlaceOnDevice(ir::Graph& graph, Planning& planning);

absl::StatusOr<Kernel> BindTransfer(CallSite& site);

}  // namespace regraft

#endif  // REGRAFT_GRAPH_PLANNING_PLACEMENT_H_
