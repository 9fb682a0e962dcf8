#ifndef REGRAFT_GRAPH_TILES_CONTRACTION_H_
#define REGRAFT_GRAPH_TILES_CONTRACTION_H_

#include <optional>

#include "regraft/graph/tiles/builder.h"

namespace regraft::tiles {

// An operand of a product, with a label for each axis as in `einsum`.
struct Factor {
  View view;
  Dims labels;
};

// Multiplies two factors and sums over the labels that are not `kept`, which are the result's.
// Every product comes down to this, so its kernel depends on its shapes and not on its spelling. An
// axis of size 1 broadcasts.
//
// Nothing if the sizes do not fit, or if the product is so large that libtorch does it better.
std::optional<View> Contract(Builder& builder, Factor left, Factor right, const Dims& kept);

// `left @ right`, as torch.matmul has it.
std::optional<View> Matmul(Builder& builder, const View& left, const View& right);

}  // namespace regraft::tiles

#endif  // REGRAFT_GRAPH_TILES_CONTRACTION_H_
