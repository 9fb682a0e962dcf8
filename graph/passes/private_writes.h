#ifndef REGRAFT_GRAPH_PASSES_PRIVATE_WRITES_H_
#define REGRAFT_GRAPH_PASSES_PRIVATE_WRITES_H_

#include "regraft/graph/ir/graph.h"
#include "regraft/graph/passes/alias_analysis.h"

namespace regraft::ir {

// Makes `y = add_(x, ...)` into `y = add(x, ...)`, and so for other pointwise calls in float32,
// where the write shows only through `y`. Other passes leave alone whatever is written to.
bool RemovePrivateWrites(Graph& graph, const EffectsOracle& oracle);

}  // namespace regraft::ir

#endif  // REGRAFT_GRAPH_PASSES_PRIVATE_WRITES_H_
