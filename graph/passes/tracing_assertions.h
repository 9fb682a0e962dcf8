#ifndef REGRAFT_GRAPH_PASSES_TRACING_ASSERTIONS_H_
#define REGRAFT_GRAPH_PASSES_TRACING_ASSERTIONS_H_

#include "regraft/graph/ir/graph.h"

namespace regraft::ir {

// Drops the assertions that only rule out a size of 0 or 1. Tracing assumes that no dynamic size is
// either, but a batch of one and a request with no ids are ordinary. A size is what a tensor's
// shape is made of: the same assertion on any other number stays.
bool DropTracingAssertions(Graph& graph);

}  // namespace regraft::ir

#endif  // REGRAFT_GRAPH_PASSES_TRACING_ASSERTIONS_H_
