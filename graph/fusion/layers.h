#ifndef REGRAFT_GRAPH_FUSION_LAYERS_H_
#define REGRAFT_GRAPH_FUSION_LAYERS_H_

#include "regraft/graph/ir/graph.h"
#include "regraft/graph/passes/alias_analysis.h"

namespace regraft::ir {

// Makes a kLayersOperator of each float32 product with constant weights, however it was traced,
// and of the ReLU that follows it. Very large layers are left to libtorch, which does not copy
// their weights and can share one row's work among threads.
bool FuseLinear(Graph& graph);

// Joins layers whose result goes only to further layers.
bool ChainLayers(Graph& graph, const EffectsOracle& oracle);

}  // namespace regraft::ir

#endif  // REGRAFT_GRAPH_FUSION_LAYERS_H_
