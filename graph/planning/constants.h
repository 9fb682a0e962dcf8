#ifndef REGRAFT_GRAPH_PLANNING_CONSTANTS_H_
#define REGRAFT_GRAPH_PLANNING_CONSTANTS_H_

#include "regraft/graph/ir/graph.h"
#include "regraft/graph/planning/fusion.h"

namespace regraft {

// Marks with kAtLoad the deterministic calls that depend on weights alone. It leaves those whose
// results are large, are written to, or may reach the caller, who is free to change them.
bool FoldConstants(ir::Graph& graph, Planning& planning);

}  // namespace regraft

#endif  // REGRAFT_GRAPH_PLANNING_CONSTANTS_H_
