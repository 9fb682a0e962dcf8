#ifndef REGRAFT_GRAPH_RUNTIME_BIND_NODE_H_
#define REGRAFT_GRAPH_RUNTIME_BIND_NODE_H_

#include <vector>

#include "absl/status/statusor.h"
#include "regraft/graph/ir/graph.h"
#include "regraft/graph/runtime/extensions.h"
#include "regraft/graph/runtime/higher_order_operators.h"
#include "regraft/graph/runtime/kernel.h"
#include "regraft/graph/runtime/module.h"

namespace regraft {

// Fails with a list of every operator in `graph` and its subgraphs that has no kernel.
absl::Status CheckOperators(const ir::Graph& graph, const Extensions& extensions);

// The kernel of a call, module call, flatten or unflatten node. `bodies` run its subgraphs.
// `constants` has the operands that are known at load, and None for the others.
absl::StatusOr<Kernel> BindNode(const ir::Node& node, std::vector<Body> bodies, Operands constants,
                                const ModulePtr& root, const Extensions& extensions);

}  // namespace regraft

#endif  // REGRAFT_GRAPH_RUNTIME_BIND_NODE_H_
