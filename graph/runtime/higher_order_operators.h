#ifndef REGRAFT_GRAPH_RUNTIME_HIGHER_ORDER_OPERATORS_H_
#define REGRAFT_GRAPH_RUNTIME_HIGHER_ORDER_OPERATORS_H_

#include <functional>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "regraft/graph/ir/graph.h"
#include "regraft/graph/runtime/kernel.h"

// The operators that run subgraphs: cond, while_loop, map_impl, scan, wrap_with_autocast,
// wrap_with_set_grad_enabled and invoke_subgraph, all under `higher_order.`.
namespace regraft {

// Runs a subgraph on its inputs.
using Body = std::function<absl::StatusOr<Value::List>(Value::List)>;

bool IsHigherOrderOperator(std::string_view name);

// `bodies` are the node's Subgraphs().
absl::StatusOr<Kernel> BindHigherOrderOperator(const ir::Node& node, std::vector<Body> bodies);

}  // namespace regraft

#endif  // REGRAFT_GRAPH_RUNTIME_HIGHER_ORDER_OPERATORS_H_
