#ifndef REGRAFT_GRAPH_PLANNING_TABLE_H_
#define REGRAFT_GRAPH_PLANNING_TABLE_H_

#include <string_view>
#include <vector>

#include "regraft/graph/planning/fusion.h"

namespace regraft {

// The passes that fit a graph to this machine, in order.
FusionTable Fusions();

// The names of those that can be disabled.
std::vector<std::string_view> PlanningPassNames();

}  // namespace regraft

#endif  // REGRAFT_GRAPH_PLANNING_TABLE_H_
