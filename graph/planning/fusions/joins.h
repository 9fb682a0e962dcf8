#ifndef REGRAFT_GRAPH_PLANNING_FUSIONS_JOINS_H_
#define REGRAFT_GRAPH_PLANNING_FUSIONS_JOINS_H_

#include "regraft/graph/ir/graph.h"
#include "regraft/graph/planning/fusion.h"

namespace regraft {

// Removes each `cat` that only feeds a fused operator, which then reads the pieces where they are.
// So a lookup's result reaches the first dense layer without a copy.
bool ReadJoinsInPlace(ir::Graph& graph, Planning& planning);

}  // namespace regraft

#endif  // REGRAFT_GRAPH_PLANNING_FUSIONS_JOINS_H_
