#ifndef REGRAFT_GRAPH_OPERATORS_HIGHER_ORDER_OPERATORS_H_
#define REGRAFT_GRAPH_OPERATORS_HIGHER_ORDER_OPERATORS_H_

#include <functional>
#include <optional>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "regraft/graph/ir/graph.h"
#include "regraft/graph/operators/kernel.h"

// The operators that run subgraphs: cond, while_loop, map_impl, scan, wrap_with_autocast,
// wrap_with_set_grad_enabled and invoke_subgraph, all under `higher_order.`.
namespace regraft {

bool IsHigherOrderOperator(std::string_view name);

// The last inputs of each of the node's subgraphs, which get these on every run. Nothing unless the
// subgraphs compute just as they would outside the node, which those of autocast do not.
std::optional<ir::Argument::List> InvariantOperands(const ir::Node& node);

// `bodies` are the node's Subgraphs().
absl::StatusOr<Kernel> BindHigherOrderOperator(const ir::Node& node, std::vector<Body> bodies);

}  // namespace regraft

#endif  // REGRAFT_GRAPH_OPERATORS_HIGHER_ORDER_OPERATORS_H_
