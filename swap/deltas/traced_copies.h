#ifndef REGRAFT_SWAP_DELTAS_TRACED_COPIES_H_
#define REGRAFT_SWAP_DELTAS_TRACED_COPIES_H_

#include <map>
#include <string>

#include "ATen/core/Tensor.h"

namespace regraft::swap {

// Where `forward` reaches a parameter through a plain list, or through a view that it has kept, an
// archive has a constant with a copy of the parameter's storage. Nothing links the two, and nothing
// tells such a constant from a snapshot that is meant to stay as it is.
//
// Gives each of the `weights` for which one of the `constants` may stand, and that one's name.
std::map<std::string, std::string> FindTracedCopies(
    const std::map<std::string, at::Tensor>& weights,
    const std::map<std::string, at::Tensor>& constants);

}  // namespace regraft::swap

#endif  // REGRAFT_SWAP_DELTAS_TRACED_COPIES_H_
