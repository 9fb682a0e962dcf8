#ifndef REGRAFT_GRAPH_OPERATORS_SCALAR_OPERATORS_H_
#define REGRAFT_GRAPH_OPERATORS_SCALAR_OPERATORS_H_

#include <string_view>

#include "absl/status/statusor.h"
#include "regraft/graph/ir/graph.h"
#include "regraft/graph/operators/kernel.h"

// Python's arithmetic on sizes and other numbers: `_operator.*`, `torch.sym_*` and `math.*`. An
// integer that would need more than 64 bits is an error.
namespace regraft {

bool IsScalarOperator(std::string_view name);
absl::StatusOr<Kernel> BindScalarOperator(const ir::Node& node);

}  // namespace regraft

#endif  // REGRAFT_GRAPH_OPERATORS_SCALAR_OPERATORS_H_
