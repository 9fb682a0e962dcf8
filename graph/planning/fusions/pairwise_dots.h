#ifndef REGRAFT_GRAPH_PLANNING_FUSIONS_PAIRWISE_DOTS_H_
#define REGRAFT_GRAPH_PLANNING_FUSIONS_PAIRWISE_DOTS_H_

#include "regraft/graph/ir/graph.h"
#include "regraft/graph/planning/fusion.h"
#include "regraft/graph/planning/pairwise_dots_operator.h"

namespace regraft {

// Makes a kPairwiseDotsOperator of `(x @ x.mT)[:, rows, columns]`, for constant indices, where
// nothing else needs the whole product.
bool FusePairwiseDots(ir::Graph& graph, Planning& planning);

absl::StatusOr<Kernel> BindPairwiseDots(CallSite& site);

}  // namespace regraft

#endif  // REGRAFT_GRAPH_PLANNING_FUSIONS_PAIRWISE_DOTS_H_
