#ifndef REGRAFT_GRAPH_PASSES_SPLIT_CAT_H_
#define REGRAFT_GRAPH_PASSES_SPLIT_CAT_H_

#include "regraft/graph/ir/graph.h"
#include "regraft/graph/passes/alias_analysis.h"

namespace regraft::ir {

// Where all the pieces of a split are joined again, in order and along the same dimension, uses the
// tensor that was split, unless either is written to. Dead nodes are left for EliminateDeadCode.
bool CancelSplitAndCat(Graph& graph, const EffectsOracle& oracle);

}  // namespace regraft::ir

#endif  // REGRAFT_GRAPH_PASSES_SPLIT_CAT_H_
