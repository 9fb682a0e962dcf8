#ifndef REGRAFT_SWAP_DELTAS_REWEIGH_H_
#define REGRAFT_SWAP_DELTAS_REWEIGH_H_

#include <map>
#include <string>

#include "ATen/core/Tensor.h"
#include "absl/status/statusor.h"
#include "regraft/graph/runtime/module.h"
#include "regraft/serialization/serializer.h"

namespace regraft::swap {

// A tree like `root`, with these buffers by their dotted paths. It shares every module that has
// none of them at or below it, and `serializer` rebuilds the others.
absl::StatusOr<ModulePtr> Reweigh(const ModulePtr& root,
                                  const std::map<std::string, at::Tensor>& buffers,
                                  const Serializer& serializer);

}  // namespace regraft::swap

#endif  // REGRAFT_SWAP_DELTAS_REWEIGH_H_
