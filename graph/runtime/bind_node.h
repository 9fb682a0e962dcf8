#ifndef REGRAFT_GRAPH_RUNTIME_BIND_NODE_H_
#define REGRAFT_GRAPH_RUNTIME_BIND_NODE_H_

#include <vector>

#include "absl/status/statusor.h"
#include "regraft/graph/ir/graph.h"
#include "regraft/graph/operators/call_site.h"
#include "regraft/graph/operators/higher_order_operators.h"
#include "regraft/graph/operators/kernel.h"
#include "regraft/graph/planning/fusion.h"
#include "regraft/graph/runtime/extensions.h"
#include "regraft/graph/runtime/module.h"

namespace regraft {

// Fails with a list of every operator in `graph` and its subgraphs that has no kernel.
absl::Status CheckOperators(const ir::Graph& graph, const Extensions& extensions,
                            FusionTable fusions);

// The kernel of a call, module call, flatten or unflatten node.
absl::StatusOr<Kernel> BindNode(CallSite& site, const ModulePtr& root, const Extensions& extensions,
                                FusionTable fusions);

}  // namespace regraft

#endif  // REGRAFT_GRAPH_RUNTIME_BIND_NODE_H_
