// The adapters of position weighting: alone, for several features, and in front of a lookup.

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <utility>

#include "regraft/swap/modules/adapter.h"
#include "regraft/swap/modules/rebuild.h"
#include "regraft/swap/modules/sparse_modules.h"

namespace regraft {
namespace {

using Single = PositionWeightedModule;
using Collection = PositionWeightedModuleCollection;
using Processed = FeatureProcessedEmbeddingBagCollection;

constexpr std::string_view kWeight = "position_weight";
constexpr std::string_view kWeights = "position_weights";
constexpr std::string_view kProcessors = "_feature_processors";
constexpr std::string_view kLookup = "_embedding_bag_collection";

absl::StatusOr<Single> ReadSingle(const Parts& parts, std::string_view name, int64_t length) {
  ABSL_ASSIGN_OR_RETURN(const at::Tensor weight, parts.Weight(name, {length}));
  return Single::Create(weight);
}

}  // namespace

ModulePtr AsModule(PositionWeightedModule module) {
  const metadata::PositionWeightedModule description{module.max_feature_length()};
  const auto adapter = std::make_shared<Adapter<Single>>(description, std::move(module),
                                                         ForwardFeatures<Single, JaggedTensor>);
  adapter->SetBuffer(kWeight, adapter->get().position_weight());
  return adapter;
}

Rebuilt Rebuild(const metadata::PositionWeightedModule& description, const Parts& parts) {
  return Adapt(ReadSingle(parts, kWeight, description.max_feature_length));
}

ModulePtr AsModule(PositionWeightedModuleCollection module) {
  metadata::PositionWeightedModuleCollection description;
  for (const auto& [feature, single] : module.modules()) {
    description.max_feature_lengths.emplace_back(feature, single.max_feature_length());
  }
  const auto adapter = std::make_shared<Adapter<Collection>>(
      std::move(description), std::move(module), ForwardFeatures<Collection, KeyedJaggedTensor>);
  for (const auto& [feature, single] : adapter->get().modules()) {
    adapter->SetBuffer(JoinPath(kWeights, feature), single.position_weight());
  }
  return adapter;
}

Rebuilt Rebuild(const metadata::PositionWeightedModuleCollection& description, const Parts& parts) {
  PositionWeightedModules modules;
  for (const auto& [feature, length] : description.max_feature_lengths) {
    ABSL_ASSIGN_OR_RETURN(Single single, ReadSingle(parts, JoinPath(kWeights, feature), length));
    modules.emplace_back(feature, std::move(single));
  }
  return Adapt(Collection::Create(std::move(modules)));
}

ModulePtr AsModule(FeatureProcessedEmbeddingBagCollection module) {
  metadata::FeatureProcessedEmbeddingBagCollection description{module.is_collection()};
  if (!module.is_collection()) description.features = module.processors().features().names();
  const auto adapter = std::make_shared<Adapter<Processed>>(
      std::move(description), std::move(module), ForwardFeatures<Processed, KeyedJaggedTensor>);
  const Processed& processed = adapter->get();
  adapter->SetChild(kLookup, AsModule(processed.lookup()));
  if (processed.is_collection()) {
    adapter->SetChild(kProcessors, AsModule(processed.processors()));
    return adapter;
  }
  for (const auto& [feature, single] : processed.processors().modules()) {
    adapter->SetChild(JoinPath(kProcessors, feature), AsModule(single));
  }
  return adapter;
}

Rebuilt Rebuild(const metadata::FeatureProcessedEmbeddingBagCollection& description,
                const Parts& parts) {
  const auto* lookup = Unwrap<EmbeddingBagCollection>(parts.stand_in.Find(kLookup));
  if (!lookup) return nullptr;
  if (description.is_fp_collection) {
    const auto* processors = Unwrap<Collection>(parts.stand_in.Find(kProcessors));
    if (!processors) return nullptr;
    return Adapt(Processed::Create(*lookup, *processors));
  }
  PositionWeightedModules processors;
  for (const std::string& feature : description.features) {
    const auto* processor = Unwrap<Single>(parts.stand_in.Find(JoinPath(kProcessors, feature)));
    if (!processor) return nullptr;
    processors.emplace_back(feature, *processor);
  }
  return Adapt(Processed::Create(*lookup, std::move(processors)));
}

}  // namespace regraft
