#ifndef REGRAFT_GRAPH_PASSES_ASSERTION_MESSAGES_H_
#define REGRAFT_GRAPH_PASSES_ASSERTION_MESSAGES_H_

#include "regraft/graph/ir/graph.h"
#include "regraft/graph/ir/size_names.h"

namespace regraft::ir {

// Rewrites the messages that torch gives assertions, so that they name inputs and not symbols:
//
//   before  Runtime assertion failed for expression Eq(u0 + u1, s59) on node 'eq_1'
//   after   the export needs a number computed from 'lengths' to equal dimension 0 of 'ids'; ...
void RewordAssertions(Graph& graph, const SizeNames& names);

}  // namespace regraft::ir

#endif  // REGRAFT_GRAPH_PASSES_ASSERTION_MESSAGES_H_
