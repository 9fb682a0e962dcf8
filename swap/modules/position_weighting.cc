// The adapters of position weighting: alone, for several features, and in front of a lookup.

#include "regraft/swap/modules/adapter.h"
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

absl::StatusOr<Single> ReadSingle(const Module& stand_in, std::string_view name, int64_t length) {
  ABSL_ASSIGN_OR_RETURN(const at::Tensor weight, TrainedWeight(stand_in, name, {length}));
  return Single::Create(weight);
}

metadata::PositionWeightedModule DescribeSingle(const Single& module) {
  return {module.max_feature_length()};
}

absl::StatusOr<Single> RebuildSingle(const metadata::PositionWeightedModule& description,
                                     const Module& stand_in, const LookupOptions&) {
  return ReadSingle(stand_in, kWeight, description.max_feature_length);
}

metadata::PositionWeightedModuleCollection DescribeCollection(const Collection& module) {
  metadata::PositionWeightedModuleCollection description;
  for (const auto& [feature, single] : module.modules()) {
    description.max_feature_lengths.emplace_back(feature, single.max_feature_length());
  }
  return description;
}

absl::StatusOr<Collection> RebuildCollection(
    const metadata::PositionWeightedModuleCollection& description, const Module& stand_in,
    const LookupOptions&) {
  PositionWeightedModules modules;
  for (const auto& [feature, length] : description.max_feature_lengths) {
    ABSL_ASSIGN_OR_RETURN(Single single, ReadSingle(stand_in, JoinPath(kWeights, feature), length));
    modules.emplace_back(feature, std::move(single));
  }
  return Collection::Create(std::move(modules));
}

metadata::FeatureProcessedEmbeddingBagCollection DescribeProcessed(const Processed& module) {
  if (module.is_collection()) return {.is_fp_collection = true};
  return {.features = module.processors().features().names()};
}

absl::StatusOr<Processed> RebuildProcessed(
    const metadata::FeatureProcessedEmbeddingBagCollection& description, const Module& stand_in,
    const LookupOptions&) {
  const absl::Status foreign = ForeignChild();
  const auto* lookup = Unwrap<EmbeddingBagCollection>(stand_in.Find(kLookup));
  if (!lookup) return foreign;
  if (description.is_fp_collection) {
    const auto* processors = Unwrap<Collection>(stand_in.Find(kProcessors));
    return processors ? Processed::Create(*lookup, *processors) : foreign;
  }
  PositionWeightedModules processors;
  for (const std::string& feature : description.features) {
    const auto* processor = Unwrap<Single>(stand_in.Find(JoinPath(kProcessors, feature)));
    if (!processor) return foreign;
    processors.emplace_back(feature, *processor);
  }
  return Processed::Create(*lookup, std::move(processors));
}

}  // namespace

ModulePtr AsModule(PositionWeightedModule module) {
  const auto adapter =
      std::make_shared<Adapter<Single>>(metadata::PositionWeightedModule::kType.name,
                                        std::move(module), ForwardFeatures<Single, JaggedTensor>);
  adapter->SetBuffer(kWeight, adapter->get().position_weight());
  return adapter;
}

ModulePtr AsModule(PositionWeightedModuleCollection module) {
  const auto adapter = std::make_shared<Adapter<Collection>>(
      metadata::PositionWeightedModuleCollection::kType.name, std::move(module),
      ForwardFeatures<Collection, KeyedJaggedTensor>);
  for (const auto& [feature, single] : adapter->get().modules()) {
    adapter->SetBuffer(JoinPath(kWeights, feature), single.position_weight());
  }
  return adapter;
}

ModulePtr AsModule(FeatureProcessedEmbeddingBagCollection module) {
  const auto adapter = std::make_shared<Adapter<Processed>>(
      metadata::FeatureProcessedEmbeddingBagCollection::kType.name, std::move(module),
      ForwardFeatures<Processed, KeyedJaggedTensor>);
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

void RegisterPositionWeighting(const Registrar& registrar) {
  registrar.Add(DescribeSingle, RebuildSingle);
  registrar.Add(DescribeCollection, RebuildCollection);
  registrar.Add(DescribeProcessed, RebuildProcessed);
}

}  // namespace regraft
