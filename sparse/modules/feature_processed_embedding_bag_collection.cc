#include "regraft/sparse/modules/feature_processed_embedding_bag_collection.h"

#include <string>
#include <string_view>
#include <utility>

#include "absl/container/flat_hash_set.h"
#include "absl/status/status.h"
#include "absl/status/status_macros.h"
#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"
#include "regraft/sparse/embedding/embedding_bag_collection.h"
#include "regraft/sparse/embedding/table_config.h"
#include "regraft/sparse/key_list.h"
#include "regraft/sparse/keyed_jagged_tensor.h"
#include "regraft/sparse/keyed_tensor.h"
#include "regraft/sparse/modules/position_weighted_module.h"

namespace regraft {
namespace {

absl::Status CheckSameFeatures(const EmbeddingBagCollection& lookup, const KeyList& processed) {
  absl::flat_hash_set<std::string_view> looked_up;
  for (const TableConfig& table : lookup.tables()) {
    for (const std::string& feature : table.features) {
      looked_up.insert(feature);
      if (processed.IndexOf(feature)) continue;
      return absl::InvalidArgumentError(absl::StrCat(
          "feature '", feature, "' of table '", table.name,
          "' has no processor; add one, or use a collection, which gives it the weight 1"));
    }
  }
  for (const std::string& feature : processed) {
    if (looked_up.contains(feature)) continue;
    return absl::InvalidArgumentError(
        absl::StrCat("feature '", feature, "' has a processor, but no table looks it up"));
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<FeatureProcessedEmbeddingBagCollection>
FeatureProcessedEmbeddingBagCollection::Create(EmbeddingBagCollection lookup,
                                               PositionWeightedModuleCollection processors) {
  if (!lookup.weighted()) {
    return absl::InvalidArgumentError(
        "feature processors need a weighted EmbeddingBagCollection; this one would ignore them");
  }
  return FeatureProcessedEmbeddingBagCollection(std::move(lookup), std::move(processors));
}

absl::StatusOr<FeatureProcessedEmbeddingBagCollection>
FeatureProcessedEmbeddingBagCollection::Create(EmbeddingBagCollection lookup,
                                               PositionWeightedModules processors) {
  ABSL_ASSIGN_OR_RETURN(auto collection,
                        PositionWeightedModuleCollection::Create(std::move(processors)));
  ABSL_RETURN_IF_ERROR(CheckSameFeatures(lookup, collection.features()));
  ABSL_ASSIGN_OR_RETURN(auto result, Create(std::move(lookup), std::move(collection)));
  result.is_collection_ = false;
  return result;
}

absl::StatusOr<KeyedTensor> FeatureProcessedEmbeddingBagCollection::Forward(
    const KeyedJaggedTensor& features) const {
  ABSL_ASSIGN_OR_RETURN(const KeyedJaggedTensor weighted, processors_.Forward(features));
  return lookup_.Forward(weighted);
}

}  // namespace regraft
