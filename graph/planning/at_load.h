#ifndef REGRAFT_GRAPH_PLANNING_AT_LOAD_H_
#define REGRAFT_GRAPH_PLANNING_AT_LOAD_H_

#include <string_view>

#include "regraft/graph/ir/graph.h"

namespace regraft {

// In the lowering info of a call that the executor runs once, when it is made.
inline constexpr std::string_view kAtLoad = "regraft.at_load";

// Whether the value is a weight, or is computed at load.
inline bool IsConstant(const ir::Value& value) {
  return value.producer().kind() == ir::NodeKind::kAttribute ||
         value.producer().lowering_info().contains(kAtLoad);
}

}  // namespace regraft

#endif  // REGRAFT_GRAPH_PLANNING_AT_LOAD_H_
