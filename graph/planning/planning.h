#ifndef REGRAFT_GRAPH_PLANNING_PLANNING_H_
#define REGRAFT_GRAPH_PLANNING_PLANNING_H_

#include "absl/status/statusor.h"
#include "regraft/graph/ir/graph.h"
#include "regraft/graph/planning/fusion.h"
#include "regraft/graph/runtime/extensions.h"
#include "regraft/graph/runtime/plan_options.h"

namespace regraft {

// A copy of `graph` that is ready for the executor: fused for the CPU, or placed on another device.
// It is never stored. Without a `root`, calls of modules stay as they are.
absl::StatusOr<ir::Graph> PlanGraph(const ir::Graph& graph, FusionTable fusions,
                                    const Extensions& extensions, const PlanOptions& options,
                                    const Module* root = nullptr);

}  // namespace regraft

#endif  // REGRAFT_GRAPH_PLANNING_PLANNING_H_
