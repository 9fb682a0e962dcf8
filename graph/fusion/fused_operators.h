#ifndef REGRAFT_GRAPH_FUSION_FUSED_OPERATORS_H_
#define REGRAFT_GRAPH_FUSION_FUSED_OPERATORS_H_

#include <string_view>

#include "regraft/graph/ir/type.h"

// The operators that planning makes. They are never stored, so they may change freely.
namespace regraft::ir {

// (inputs, weights, biases, transposed, relu): fully connected layers, one after another. `inputs`
// are joined along their last axis. The other lists have an entry for each layer: a constant of
// [out, in] or, if transposed, of [in, out]; a constant or None; and two bools.
inline constexpr std::string_view kLayersOperator = "regraft.layers";

// (inputs, count, rows, columns): `inputs` are joined along axis 1 into [batch, count, dim]. The
// result's column `i` is the dot product of vectors `rows[i]` and `columns[i]`, which are
// constants.
inline constexpr std::string_view kPairwiseDotsOperator = "regraft.pairwise_dots";

// (self, device): the tensor on that device, which is `self` if it is there already.
inline constexpr std::string_view kTransferOperator = "regraft.transfer";

inline bool IsFloatTensor(const Type& type) { return type.is_tensor() && type.dtype == "float32"; }

}  // namespace regraft::ir

#endif  // REGRAFT_GRAPH_FUSION_FUSED_OPERATORS_H_
