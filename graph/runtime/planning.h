#ifndef REGRAFT_GRAPH_RUNTIME_PLANNING_H_
#define REGRAFT_GRAPH_RUNTIME_PLANNING_H_

#include <string_view>

#include "absl/status/statusor.h"
#include "regraft/graph/ir/graph.h"
#include "regraft/graph/runtime/extensions.h"
#include "regraft/graph/runtime/plan_options.h"

namespace regraft {

// The passes that fit a graph to this machine, in order. Their work is never stored.
inline constexpr std::string_view kPlanningPasses[] = {
    "fold-constants", "fuse-linear", "chain-layers", "fuse-pairwise-dots", "read-joins-in-place"};

// A copy of `graph` that is ready for the executor: fused for the CPU, or placed on another device.
absl::StatusOr<ir::Graph> PlanGraph(const ir::Graph& graph, const Extensions& extensions,
                                    const PlanOptions& options);

}  // namespace regraft

#endif  // REGRAFT_GRAPH_RUNTIME_PLANNING_H_
