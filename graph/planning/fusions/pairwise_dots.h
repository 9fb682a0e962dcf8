#ifndef REGRAFT_GRAPH_PLANNING_FUSIONS_PAIRWISE_DOTS_H_
#define REGRAFT_GRAPH_PLANNING_FUSIONS_PAIRWISE_DOTS_H_

#include <string_view>

#include "regraft/graph/ir/graph.h"
#include "regraft/graph/planning/fusion.h"

namespace regraft {

// (inputs, count, rows, columns): `inputs` are joined along axis 1 into [batch, count, dim]. The
// result's column `i` is the dot product of vectors `rows[i]` and `columns[i]`, which are
// constants.
inline constexpr std::string_view kPairwiseDotsOperator = "regraft.pairwise_dots";

// Makes a kPairwiseDotsOperator of `(x @ x.mT)[:, rows, columns]`, for constant indices, where
// nothing else needs the whole product.
bool FusePairwiseDots(ir::Graph& graph, Planning& planning);

absl::StatusOr<Kernel> BindPairwiseDots(CallSite& site);

}  // namespace regraft

#endif  // REGRAFT_GRAPH_PLANNING_FUSIONS_PAIRWISE_DOTS_H_
