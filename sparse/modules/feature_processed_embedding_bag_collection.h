#ifndef REGRAFT_SPARSE_MODULES_FEATURE_PROCESSED_EMBEDDING_BAG_COLLECTION_H_
#define REGRAFT_SPARSE_MODULES_FEATURE_PROCESSED_EMBEDDING_BAG_COLLECTION_H_

#include <utility>

#include "absl/status/statusor.h"
#include "regraft/sparse/embedding/embedding_bag_collection.h"
#include "regraft/sparse/keyed_jagged_tensor.h"
#include "regraft/sparse/keyed_tensor.h"
#include "regraft/sparse/modules/position_weighted_module.h"

namespace regraft {

// Position weighting and then a weighted lookup. Immutable and thread-safe.
class FeatureProcessedEmbeddingBagCollection {
 public:
  // `lookup` must be weighted. Its features that are not in `processors` get the weight 1.
  static absl::StatusOr<FeatureProcessedEmbeddingBagCollection> Create(
      EmbeddingBagCollection lookup, PositionWeightedModuleCollection processors);

  // With a module for each of the lookup's features and for no other, as TorchRec requires of a
  // dict of processors.
  static absl::StatusOr<FeatureProcessedEmbeddingBagCollection> Create(
      EmbeddingBagCollection lookup, PositionWeightedModules processors);

  // Any weights that `features` has are ignored.
  absl::StatusOr<KeyedTensor> Forward(const KeyedJaggedTensor& features) const;

  const EmbeddingBagCollection& lookup() const { return lookup_; }
  const PositionWeightedModuleCollection& processors() const { return processors_; }
  // Whether the processors were given as a collection. TorchRec names their weights accordingly.
  bool is_collection() const { return is_collection_; }

 private:
  FeatureProcessedEmbeddingBagCollection(EmbeddingBagCollection lookup,
                                         PositionWeightedModuleCollection processors)
      : lookup_(std::move(lookup)), processors_(std::move(processors)) {}

  EmbeddingBagCollection lookup_;
  PositionWeightedModuleCollection processors_;
  bool is_collection_ = true;
};

}  // namespace regraft

#endif  // REGRAFT_SPARSE_MODULES_FEATURE_PROCESSED_EMBEDDING_BAG_COLLECTION_H_
