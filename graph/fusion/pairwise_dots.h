#ifndef REGRAFT_GRAPH_FUSION_PAIRWISE_DOTS_H_
#define REGRAFT_GRAPH_FUSION_PAIRWISE_DOTS_H_

#include "regraft/graph/ir/graph.h"
#include "regraft/graph/passes/alias_analysis.h"

namespace regraft::ir {

// Makes a kPairwiseDotsOperator of `(x @ x.mT)[:, rows, columns]`, for constant indices, where
// nothing else needs the whole product.
bool FusePairwiseDots(Graph& graph, const EffectsOracle& oracle);

}  // namespace regraft::ir

#endif  // REGRAFT_GRAPH_FUSION_PAIRWISE_DOTS_H_
