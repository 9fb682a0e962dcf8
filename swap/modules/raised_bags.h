#ifndef REGRAFT_SWAP_MODULES_RAISED_BAGS_H_
#define REGRAFT_SWAP_MODULES_RAISED_BAGS_H_

#include <cstdint>

#include "regraft/sparse/keyed_jagged_tensor.h"

namespace regraft {

// What a raised `embedding_bag` is called with when it has ids past its last offset. libtorch does
// not read those, but counts them in the last bag's mean.
struct BagsWithSurplus {
  KeyedJaggedTensor bags;
  int64_t surplus;
};

}  // namespace regraft

#endif  // REGRAFT_SWAP_MODULES_RAISED_BAGS_H_
