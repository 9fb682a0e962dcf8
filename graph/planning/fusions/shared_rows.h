// Shared work outside regions, such as an encoder over a history of any length.

#ifndef REGRAFT_GRAPH_PLANNING_FUSIONS_SHARED_ROWS_H_
#define REGRAFT_GRAPH_PLANNING_FUSIONS_SHARED_ROWS_H_

#include <string_view>

#include "regraft/graph/ir/graph.h"
#include "regraft/graph/planning/fusion.h"

namespace regraft {

// (body, operand_axes, result_axes, may_repeat, operands...): runs `body`, which keeps samples
// apart. If all its operands' samples are equal, it runs on one of them and repeats the results.
//
// The lists of axes say where each tensor has its batch, or else hold one of the two numbers below.
// A result that `may_repeat` is repeated with a stride of 0, and any other is copied.
inline constexpr std::string_view kOnceIfSharedOperator = "regraft.once_if_shared";
inline constexpr int64_t kWithoutBatch = -1;
inline constexpr int64_t kMultipleOfBatch = -2;  // An integer.

// Makes a kOnceIfSharedOperator of nodes that follow from the same tensors, if any does real work.
bool OutlineSharedRows(ir::Graph& graph, Planning& planning);

// Whether all that reads the tensor is as quick, and as right, if an axis of it has a stride of 0.
bool TakesRepeatedRows(const ir::Value& tensor);

absl::StatusOr<Kernel> BindOnceIfShared(CallSite& site);

}  // namespace regraft

#endif  // REGRAFT_GRAPH_PLANNING_FUSIONS_SHARED_ROWS_H_
