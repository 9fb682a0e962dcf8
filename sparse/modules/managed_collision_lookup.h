#ifndef REGRAFT_SPARSE_MODULES_MANAGED_COLLISION_LOOKUP_H_
#define REGRAFT_SPARSE_MODULES_MANAGED_COLLISION_LOOKUP_H_

#include <optional>
#include <utility>

#include "absl/status/statusor.h"
#include "regraft/sparse/embedding/embedding_bag_collection.h"
#include "regraft/sparse/embedding/embedding_collection.h"
#include "regraft/sparse/jagged_tensor.h"
#include "regraft/sparse/keyed_jagged_tensor.h"
#include "regraft/sparse/keyed_tensor.h"
#include "regraft/sparse/modules/managed_collision.h"

namespace regraft {

// Remaps raw ids and then looks them up. Immutable and thread-safe. Use it by the two names below.
template <typename Lookup, typename Embeddings>
class ManagedCollisionLookup {
 public:
  struct Output {
    Embeddings embeddings;
    std::optional<KeyedJaggedTensor> remapped_features;  // If return_remapped_features().
  };

  // The two must have the same tables, in any order, with the same features and row counts.
  static absl::StatusOr<ManagedCollisionLookup> Create(Lookup lookup,
                                                       ManagedCollisionCollection remapper,
                                                       bool return_remapped_features = false);

  absl::StatusOr<Output> Forward(const KeyedJaggedTensor& features) const;

  const Lookup& lookup() const { return lookup_; }
  const ManagedCollisionCollection& remapper() const { return remapper_; }
  bool return_remapped_features() const { return return_remapped_features_; }

 private:
  ManagedCollisionLookup(Lookup lookup, ManagedCollisionCollection remapper,
                         bool return_remapped_features)
      : lookup_(std::move(lookup)),
        remapper_(std::move(remapper)),
        return_remapped_features_(return_remapped_features) {}

  Lookup lookup_;
  ManagedCollisionCollection remapper_;
  bool return_remapped_features_;
};

using ManagedCollisionEmbeddingBagCollection =
    ManagedCollisionLookup<EmbeddingBagCollection, KeyedTensor>;
using ManagedCollisionEmbeddingCollection =
    ManagedCollisionLookup<EmbeddingCollection, JaggedTensorDict>;

extern template class ManagedCollisionLookup<EmbeddingBagCollection, KeyedTensor>;
extern template class ManagedCollisionLookup<EmbeddingCollection, JaggedTensorDict>;

}  // namespace regraft

#endif  // REGRAFT_SPARSE_MODULES_MANAGED_COLLISION_LOOKUP_H_
