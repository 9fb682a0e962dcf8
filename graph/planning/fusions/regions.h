#ifndef REGRAFT_GRAPH_PLANNING_FUSIONS_REGIONS_H_
#define REGRAFT_GRAPH_PLANNING_FUSIONS_REGIONS_H_

#include "regraft/graph/ir/graph.h"
#include "regraft/graph/planning/fusion.h"
#include "regraft/graph/regions/regions.h"

namespace regraft {

// Makes calls of regions::kRegionOperator.
bool FuseRegions(ir::Graph& graph, Planning& planning);

// The kernel runs the region's tile program. It runs the region's subgraph instead if the tensors
// are not what their types said, as after `squeeze()` on a batch of one, or if an id is bad. So the
// answer or the error is always libtorch's and the modules' own.
absl::StatusOr<Kernel> BindRegion(CallSite& site);

}  // namespace regraft

#endif  // REGRAFT_GRAPH_PLANNING_FUSIONS_REGIONS_H_
