#ifndef REGRAFT_SERIALIZATION_MODULE_WALKS_H_
#define REGRAFT_SERIALIZATION_MODULE_WALKS_H_

#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "regraft/graph/runtime/module.h"
#include "regraft/serialization/serializer.h"

namespace regraft {

// Stores the metadata of each module that `serializer` handles in its `ir_metadata` buffer, parents
// first, and returns their paths. Below such a module, only the children that it lists are visited.
// Stand-ins have nothing to describe, and keep any metadata that they came with.
absl::StatusOr<std::vector<std::string>> SerializeModules(Module& root,
                                                          const Serializer& serializer);

// Rebuilds each stand-in that has metadata or a handled type, and each other module that has both,
// children first. Returns the root, which may be a new one. A rebuilt module inherits the buffers
// and children that it lacks, since traced nodes may still read them.
absl::StatusOr<ModulePtr> DeserializeModules(ModulePtr root, const Serializer& serializer,
                                             std::optional<at::Device> device = std::nullopt);

}  // namespace regraft

#endif  // REGRAFT_SERIALIZATION_MODULE_WALKS_H_
