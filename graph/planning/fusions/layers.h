#ifndef REGRAFT_GRAPH_PLANNING_FUSIONS_LAYERS_H_
#define REGRAFT_GRAPH_PLANNING_FUSIONS_LAYERS_H_

#include <string_view>

#include "regraft/graph/ir/graph.h"
#include "regraft/graph/planning/fusion.h"

namespace regraft {

// (inputs, weights, biases, transposed, relu): fully connected layers, one after another. `inputs`
// are joined along their last axis. The other lists have an entry for each layer: a constant of
// [out, in] or, if transposed, of [in, out]; a constant or None; and two bools. Unless the model is
// all in float32, `precisions` follows, with an int for each, and there is only one input.
inline constexpr std::string_view kLayersOperator = "regraft.layers";

// Makes a kLayersOperator of each float32 product with constant weights, however it was traced,
// and of the ReLU that follows it. Very large layers are left to libtorch, which does not copy
// their weights and can share one row's work among threads.
bool FuseLinear(ir::Graph& graph, Planning& planning);

// Joins layers whose result goes only to further layers.
bool ChainLayers(ir::Graph& graph, Planning& planning);

absl::StatusOr<Kernel> BindLayers(CallSite& site);

}  // namespace regraft

#endif  // REGRAFT_GRAPH_PLANNING_FUSIONS_LAYERS_H_
