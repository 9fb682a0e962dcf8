#ifndef REGRAFT_GRAPH_FUSION_JOINS_H_
#define REGRAFT_GRAPH_FUSION_JOINS_H_

#include "regraft/graph/ir/graph.h"
#include "regraft/graph/passes/alias_analysis.h"

namespace regraft::ir {

// Removes each `cat` that only feeds a fused operator, which then reads the pieces where they are.
// So a lookup's result reaches the first dense layer without a copy.
bool ReadJoinsInPlace(Graph& graph, const EffectsOracle& oracle);

}  // namespace regraft::ir

#endif  // REGRAFT_GRAPH_FUSION_JOINS_H_
