#ifndef REGRAFT_GRAPH_PLANNING_DUPLICATES_H_
#define REGRAFT_GRAPH_PLANNING_DUPLICATES_H_

#include "regraft/graph/ir/graph.h"
#include "regraft/graph/planning/fusion.h"

namespace regraft {

// Keeps the first of the deterministic calls that have the same operator and arguments. It leaves
// those that touch memory which is written to, or whose results may reach the caller.
bool MergeDuplicates(ir::Graph& graph, Planning& planning);

}  // namespace regraft

#endif  // REGRAFT_GRAPH_PLANNING_DUPLICATES_H_
