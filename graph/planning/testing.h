#ifndef REGRAFT_GRAPH_PLANNING_TESTING_H_
#define REGRAFT_GRAPH_PLANNING_TESTING_H_

#include "regraft/graph/passes/testing.h"
#include "regraft/graph/planning/fusion.h"

namespace regraft {

// A planning pass as ExpectRewrite takes it, with TestEffects.
inline auto Planned(bool (*pass)(ir::Graph&, Planning&)) {
  return [pass](ir::Graph& graph) {
    Planning planning{.effects = ir::TestEffects};
    return pass(graph, planning);
  };
}

}  // namespace regraft

#endif  // REGRAFT_GRAPH_PLANNING_TESTING_H_
