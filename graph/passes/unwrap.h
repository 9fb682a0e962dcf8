#ifndef REGRAFT_GRAPH_PASSES_UNWRAP_H_
#define REGRAFT_GRAPH_PASSES_UNWRAP_H_

#include "regraft/graph/ir/graph.h"

namespace regraft::ir {

// Puts what a higher-order operator wraps in its place, where the wrapper means nothing at
// inference, so that other passes see it:
//
//   wrap_with_set_grad_enabled, invoke_subgraph   the nodes of the subgraph
//   _export_tracepoint                            its arguments
//   with_effects                                  the call, without its token
//   auto_functionalized_v2                        the in-place call, on copies of its operands
bool UnwrapHigherOrderOperators(Graph& graph);

}  // namespace regraft::ir

#endif  // REGRAFT_GRAPH_PASSES_UNWRAP_H_
