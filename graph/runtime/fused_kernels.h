#ifndef REGRAFT_GRAPH_RUNTIME_FUSED_KERNELS_H_
#define REGRAFT_GRAPH_RUNTIME_FUSED_KERNELS_H_

#include <string_view>

#include "absl/status/statusor.h"
#include "regraft/graph/ir/graph.h"
#include "regraft/graph/runtime/kernel.h"

namespace regraft {

// The operators of graph/fusion/fused_operators.h.
bool IsFusedOperator(std::string_view name);

// `constants` has the operands that are known at load, and None for the others.
absl::StatusOr<Kernel> BindFusedOperator(const ir::Node& node, Operands constants);

}  // namespace regraft

#endif  // REGRAFT_GRAPH_RUNTIME_FUSED_KERNELS_H_
