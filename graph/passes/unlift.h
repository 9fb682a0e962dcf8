#ifndef REGRAFT_GRAPH_PASSES_UNLIFT_H_
#define REGRAFT_GRAPH_PASSES_UNLIFT_H_

#include <map>
#include <string>

#include "regraft/graph/ir/graph.h"

namespace regraft::ir {

// An export passes parameters, buffers and constants to its graph as inputs. This turns them into
// attribute reads, and drops those that nothing uses. `lifted` maps an input's name to the
// weight's.
bool Unlift(Graph& graph, const std::map<std::string, std::string>& lifted);

}  // namespace regraft::ir

#endif  // REGRAFT_GRAPH_PASSES_UNLIFT_H_
