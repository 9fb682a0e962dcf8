#ifndef REGRAFT_GRAPH_PASSES_FLATTEN_PAIRS_H_
#define REGRAFT_GRAPH_PASSES_FLATTEN_PAIRS_H_

#include "regraft/graph/ir/graph.h"
#include "regraft/graph/passes/alias_analysis.h"

namespace regraft::ir {

// Where a structure is flattened and the same leaves are put together again, in the same order and
// by an equal spec, uses the original. It looks inside lists and dicts too, so the keyed tensors of
// two lookups go whole into the list that a regroup takes. A pair stays if a leaf is written to,
// since flattening may have copied it. Dead nodes are left for EliminateDeadCode.
//
// Likewise, a structure that is built again from the same leaves is built only once.
bool RemoveFlattenPairs(Graph& graph, const EffectsOracle& oracle);

}  // namespace regraft::ir

#endif  // REGRAFT_GRAPH_PASSES_FLATTEN_PAIRS_H_
