#ifndef REGRAFT_SWAP_SIGNATURE_GRAPH_SIZES_H_
#define REGRAFT_SWAP_SIGNATURE_GRAPH_SIZES_H_

#include "regraft/graph/ir/graph.h"
#include "regraft/swap/signature/size_solver.h"

namespace regraft::swap {

// Tells `solver` what the graph's nodes need and no guard says: that features which are regrouped
// together have one batch size, and that an example should leave no tensor empty, as a convolution
// needs.
void AddGraphSizes(const ir::Graph& graph, SizeSolver& solver);

}  // namespace regraft::swap

#endif  // REGRAFT_SWAP_SIGNATURE_GRAPH_SIZES_H_
