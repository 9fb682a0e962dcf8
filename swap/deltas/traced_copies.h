#ifndef REGRAFT_SWAP_DELTAS_TRACED_COPIES_H_
#define REGRAFT_SWAP_DELTAS_TRACED_COPIES_H_

#include <map>
#include <string>
#include <vector>

#include "ATen/core/Tensor.h"

namespace regraft::swap {

// Where `forward` reaches a parameter through a plain list, or through a view that it has kept, an
// archive has a constant with a copy of the parameter's storage, and nothing that links the two.
struct TracedCopy {
  std::string weight;
  std::string constant;
  // Whether it is the one copy of just this weight, in the same view, and with values that cannot
  // agree by chance.
  bool is_sure = false;
};

// Each of the `weights` for which one of the `constants` may stand.
std::vector<TracedCopy> FindTracedCopies(const std::map<std::string, at::Tensor>& weights,
                                         const std::map<std::string, at::Tensor>& constants);

}  // namespace regraft::swap

#endif  // REGRAFT_SWAP_DELTAS_TRACED_COPIES_H_
