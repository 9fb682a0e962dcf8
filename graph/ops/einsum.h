#ifndef REGRAFT_GRAPH_OPS_EINSUM_H_
#define REGRAFT_GRAPH_OPS_EINSUM_H_

#include <cstdint>
#include <optional>
#include <vector>

#include "regraft/graph/ops/call.h"

namespace regraft::ops {

// A label for each axis. A letter's is its code, and those of an ellipsis are -1, -2 and so on,
// from its last axis.
struct EinsumLabels {
  std::vector<std::vector<int64_t>> operands;
  std::vector<int64_t> result;
};

// Nothing if the equation leaves its result implicit, or does not fit the ranks of the types.
std::optional<EinsumLabels> ReadEinsum(const Call& einsum);

}  // namespace regraft::ops

#endif  // REGRAFT_GRAPH_OPS_EINSUM_H_
