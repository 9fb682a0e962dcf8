// The adapters of managed collision: for one table, for several, and in front of either lookup.

#include <cstdint>
#include <memory>
#include <string_view>
#include <utility>
#include <vector>

#include "regraft/swap/modules/adapter.h"
#include "regraft/swap/modules/jagged_dict_value.h"
#include "regraft/swap/modules/rebuild.h"
#include "regraft/swap/modules/sparse_modules.h"

namespace regraft {
namespace {

using Single = ManagedCollisionModule;
using Collection = ManagedCollisionCollection;

constexpr std::string_view kRawIds = "_mch_sorted_raw_ids";
constexpr std::string_view kRows = "_mch_remapped_ids_mapping";
constexpr std::string_view kMappings = "_managed_collision_modules";
constexpr std::string_view kRemapper = "_managed_collision_collection";
constexpr std::string_view kLookup = "_embedding_module";

absl::StatusOr<Value> RemapEach(const Single& module, const Arguments& arguments) {
  ABSL_ASSIGN_OR_RETURN(const JaggedTensorDict features, GetJaggedDict(arguments, "features"));
  Value::Dict remapped;
  for (int64_t i = 0; i < features.size(); ++i) {
    ABSL_ASSIGN_OR_RETURN(JaggedTensor rows, module.Forward(features[i]));
    remapped.emplace_back(features.keys()[i], std::move(rows));
  }
  return Value(std::move(remapped));
}

Value Box(const KeyedTensor& embeddings) { return embeddings; }
Value Box(const JaggedTensorDict& embeddings) { return AsDictValue(embeddings); }

template <typename Wrapper>
absl::StatusOr<Value> RemapAndLookUp(const Wrapper& module, const Arguments& arguments) {
  ABSL_ASSIGN_OR_RETURN(const KeyedJaggedTensor* features,
                        arguments.Get<KeyedJaggedTensor>(0, "features"));
  ABSL_ASSIGN_OR_RETURN(typename Wrapper::Output output, module.Forward(*features));
  Value remapped;
  if (output.remapped_features) remapped = *std::move(output.remapped_features);
  return Value(Value::List{Box(output.embeddings), std::move(remapped)});
}

template <typename Description, typename Wrapper>
ModulePtr AdaptWrapper(Wrapper module) {
  const Description description{module.return_remapped_features()};
  const auto adapter =
      std::make_shared<Adapter<Wrapper>>(description, std::move(module), RemapAndLookUp<Wrapper>);
  adapter->SetChild(kRemapper, AsModule(adapter->get().remapper()));
  adapter->SetChild(kLookup, AsModule(adapter->get().lookup()));
  return adapter;
}

template <typename Wrapper, typename Lookup>
Rebuilt RebuildWrapper(bool return_remapped_features, const Module& stand_in) {
  const auto* lookup = Unwrap<Lookup>(stand_in.Find(kLookup));
  const auto* remapper = Unwrap<Collection>(stand_in.Find(kRemapper));
  if (!lookup || !remapper) return nullptr;
  return Adapt(Wrapper::Create(*lookup, *remapper, return_remapped_features));
}

}  // namespace

ModulePtr AsModule(ManagedCollisionModule module) {
  const metadata::ManagedCollisionModule description{module.num_rows(), module.input_modulus()};
  const auto adapter = std::make_shared<Adapter<Single>>(description, std::move(module), RemapEach);
  adapter->SetBuffer(kRawIds, adapter->get().sorted_raw_ids());
  adapter->SetBuffer(kRows, adapter->get().rows());
  return adapter;
}

Rebuilt Rebuild(const metadata::ManagedCollisionModule& description, const Parts& parts) {
  ABSL_ASSIGN_OR_RETURN(const at::Tensor raw_ids, parts.Weight(kRawIds, {description.zch_size}));
  ABSL_ASSIGN_OR_RETURN(const at::Tensor rows, parts.Weight(kRows, {description.zch_size}));
  return Adapt(Single::Create(raw_ids, rows, description.input_modulus));
}

ModulePtr AsModule(ManagedCollisionCollection module) {
  metadata::ManagedCollisionCollection description;
  for (const ManagedCollisionTable& table : module.tables()) {
    description.features_by_table.emplace_back(table.name, table.features);
  }
  const auto adapter = std::make_shared<Adapter<Collection>>(
      std::move(description), std::move(module), ForwardFeatures<Collection, KeyedJaggedTensor>);
  for (const ManagedCollisionTable& table : adapter->get().tables()) {
    adapter->SetChild(JoinPath(kMappings, table.name), AsModule(table.module));
  }
  return adapter;
}

Rebuilt Rebuild(const metadata::ManagedCollisionCollection& description, const Parts& parts) {
  std::vector<ManagedCollisionTable> tables;
  for (const auto& [name, features] : description.features_by_table) {
    const auto* mapping = Unwrap<Single>(parts.stand_in.Find(JoinPath(kMappings, name)));
    if (!mapping) return nullptr;
    tables.push_back({name, features, *mapping});
  }
  return Adapt(Collection::Create(std::move(tables)));
}

ModulePtr AsModule(ManagedCollisionEmbeddingBagCollection module) {
  return AdaptWrapper<metadata::ManagedCollisionEmbeddingBagCollection>(std::move(module));
}

Rebuilt Rebuild(const metadata::ManagedCollisionEmbeddingBagCollection& description,
                const Parts& parts) {
  return RebuildWrapper<ManagedCollisionEmbeddingBagCollection, EmbeddingBagCollection>(
      description.return_remapped_features, parts.stand_in);
}

ModulePtr AsModule(ManagedCollisionEmbeddingCollection module) {
  return AdaptWrapper<metadata::ManagedCollisionEmbeddingCollection>(std::move(module));
}

Rebuilt Rebuild(const metadata::ManagedCollisionEmbeddingCollection& description,
                const Parts& parts) {
  return RebuildWrapper<ManagedCollisionEmbeddingCollection, EmbeddingCollection>(
      description.return_remapped_features, parts.stand_in);
}

}  // namespace regraft
