#ifndef REGRAFT_SWAP_MODULES_REBUILD_H_
#define REGRAFT_SWAP_MODULES_REBUILD_H_

#include <string_view>
#include <utility>

#include "ATen/core/Tensor.h"
#include "absl/status/statusor.h"
#include "regraft/graph/runtime/module.h"
#include "regraft/serialization/metadata/module_metadata.h"
#include "regraft/sparse/embedding/table_config.h"

namespace regraft {

// What a module is rebuilt from, besides its description.
struct Parts {
  // The stand-in's weight `name`, which must have data.
  absl::StatusOr<at::Tensor> Weight(std::string_view name) const;
  // The same, with exactly this shape.
  absl::StatusOr<at::Tensor> Weight(std::string_view name, at::IntArrayRef shape) const;

  const Module& stand_in;  // Its children have been rebuilt.
  LookupOptions options;
};

// Each of these stands beside the AsModule that it inverts. A compound module gives null if a child
// is of an unexpected type, such as a feature processor of the user's own, and then stays as it is
// around its rebuilt children.
using Rebuilt = absl::StatusOr<ModulePtr>;
Rebuilt Rebuild(const metadata::EmbeddingBagCollection& description, const Parts& parts);
Rebuilt Rebuild(const metadata::EmbeddingCollection& description, const Parts& parts);
Rebuilt Rebuild(const metadata::PositionWeightedModule& description, const Parts& parts);
Rebuilt Rebuild(const metadata::PositionWeightedModuleCollection& description, const Parts& parts);
Rebuilt Rebuild(const metadata::FeatureProcessedEmbeddingBagCollection& description,
                const Parts& parts);
Rebuilt Rebuild(const metadata::KTRegroupAsDict& description, const Parts& parts);
Rebuilt Rebuild(const metadata::ManagedCollisionModule& description, const Parts& parts);
Rebuilt Rebuild(const metadata::ManagedCollisionCollection& description, const Parts& parts);
Rebuilt Rebuild(const metadata::ManagedCollisionEmbeddingBagCollection& description,
                const Parts& parts);
Rebuilt Rebuild(const metadata::ManagedCollisionEmbeddingCollection& description,
                const Parts& parts);
Rebuilt Rebuild(const metadata::ComputeKJTToJTDict& description, const Parts& parts);
Rebuilt Rebuild(const metadata::ComputeJTDictToKJT& description, const Parts& parts);

// AsModule for what a module's Create returned.
template <typename T>
Rebuilt Adapt(absl::StatusOr<T> created) {
  if (!created.ok()) return created.status();
  return AsModule(*std::move(created));
}

}  // namespace regraft

#endif  // REGRAFT_SWAP_MODULES_REBUILD_H_
