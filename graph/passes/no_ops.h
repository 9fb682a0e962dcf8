#ifndef REGRAFT_GRAPH_PASSES_NO_OPS_H_
#define REGRAFT_GRAPH_PASSES_NO_OPS_H_

#include "regraft/graph/ir/graph.h"

namespace regraft::ir {

// Removes the calls that return the very tensor they were given (`detach_`, a cast to the dtype it
// has, dropout in eval mode), and `_assert_tensor_metadata`, which restates the graph's own types.
bool RemoveNoOps(Graph& graph);

}  // namespace regraft::ir

#endif  // REGRAFT_GRAPH_PASSES_NO_OPS_H_
