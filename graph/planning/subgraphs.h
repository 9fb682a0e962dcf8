#ifndef REGRAFT_GRAPH_PLANNING_SUBGRAPHS_H_
#define REGRAFT_GRAPH_PLANNING_SUBGRAPHS_H_

#include "regraft/graph/ir/graph.h"
#include "regraft/graph/planning/fusion.h"

namespace regraft {

// Plans the branches and loop bodies of control flow. They are handed weights as inputs, so each
// first gets reads of its own for the weights that are the same on every run:
//
//   cond(%p, {%w = input ...}, ..., [%weight])  ->  cond(%p, {%w = attribute weight ...}, ...)
//
// It leaves alone an autocast block, and a subgraph that writes to what it is given.
absl::StatusOr<bool> PlanSubgraphs(ir::Graph& graph, Planning& planning);

}  // namespace regraft

#endif  // REGRAFT_GRAPH_PLANNING_SUBGRAPHS_H_
