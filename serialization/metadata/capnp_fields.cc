#include "regraft/serialization/metadata/capnp_fields.h"

#include <algorithm>
#include <array>
#include <cstddef>
#include <string>
#include <variant>
#include <vector>

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "regraft/serialization/schema/wire_values.h"

namespace regraft {
namespace {

namespace schema = module_schema;
using Envelope = schema::ModuleMetadata;

constexpr int kMaxNameParts = 100;

// Indexed by the schema's numbers, which are fixed for good.
constexpr std::array kPoolings = {Pooling::kSum, Pooling::kMean};
constexpr std::array kLayouts = {RowLayout::kFused, RowLayout::kTableBatched};
constexpr std::array kFormats = {RowFormat::kFp32, RowFormat::kFp16, RowFormat::kBf16,
                                 RowFormat::kInt8, RowFormat::kInt4, RowFormat::kInt2};

absl::Status Unknown(std::string_view what, size_t number) {
  return absl::UnimplementedError(absl::StrCat("the metadata has an unknown ", what, " (number ",
                                               number, "); a newer Regraft may know it"));
}

template <typename T, size_t kSize, typename Enum>
absl::StatusOr<T> ReadEnum(std::string_view what, const std::array<T, kSize>& known, Enum value) {
  const auto number = static_cast<size_t>(value);
  if (number >= kSize) return Unknown(what, number);
  return known[number];
}

template <typename Enum, typename T, size_t kSize>
Enum ToEnum(const std::array<T, kSize>& known, T value) {
  return static_cast<Enum>(std::ranges::find(known, value) - known.begin());
}

absl::StatusOr<std::vector<metadata::Table>> ReadTables(capnp::List<schema::Table>::Reader list) {
  std::vector<metadata::Table> tables;
  for (const schema::Table::Reader in : list) {
    metadata::Table& table = tables.emplace_back();
    table.name = FromText(in.getName());
    // The name becomes a path in the module tree, even where there is no weight to vouch for it.
    if (std::ranges::count(table.name, '.') >= kMaxNameParts) {
      return absl::InvalidArgumentError(
          absl::StrCat("a table's name has more than ", kMaxNameParts, " dotted parts"));
    }
    table.num_embeddings = in.getNumEmbeddings();
    table.embedding_dim = in.getEmbeddingDim();
    table.feature_names = ToVector(in.getFeatureNames());
    table.store_key = FromText(in.getStoreKey());
    table.pruned_ids = in.getPrunedIds();
    ABSL_ASSIGN_OR_RETURN(table.pooling, ReadEnum("pooling", kPoolings, in.getPooling()));
    ABSL_ASSIGN_OR_RETURN(table.format, ReadEnum("row format", kFormats, in.getRowFormat()));
    ABSL_ASSIGN_OR_RETURN(table.layout, ReadEnum("row layout", kLayouts, in.getRowLayout()));
  }
  return tables;
}

void WriteTables(const std::vector<metadata::Table>& tables,
                 capnp::List<schema::Table>::Builder list) {
  for (size_t i = 0; i < tables.size(); ++i) {
    const metadata::Table& table = tables[i];
    schema::Table::Builder out = list[i];
    out.setName(ToText(table.name));
    out.setNumEmbeddings(table.num_embeddings);
    out.setEmbeddingDim(table.embedding_dim);
    Fill(out.initFeatureNames(table.feature_names.size()), table.feature_names);
    out.setPooling(ToEnum<schema::Pooling>(kPoolings, table.pooling));
    out.setRowFormat(ToEnum<schema::RowFormat>(kFormats, table.format));
    out.setRowLayout(ToEnum<schema::RowLayout>(kLayouts, table.layout));
    out.setPrunedIds(table.pruned_ids);
    if (!table.store_key.empty()) out.setStoreKey(ToText(table.store_key));
  }
}

absl::StatusOr<metadata::Module> Read(schema::EmbeddingBagCollection::Reader in) {
  ABSL_ASSIGN_OR_RETURN(std::vector<metadata::Table> tables, ReadTables(in.getTables()));
  return metadata::EmbeddingBagCollection{std::move(tables), in.getIsWeighted(),
                                          FromText(in.getDevice())};
}

void Write(const metadata::EmbeddingBagCollection& module, Envelope::Builder envelope) {
  auto out = envelope.initEmbeddingBagCollection();
  WriteTables(module.tables, out.initTables(module.tables.size()));
  out.setIsWeighted(module.is_weighted);
  out.setDevice(ToText(module.device));
}

absl::StatusOr<metadata::Module> Read(schema::EmbeddingCollection::Reader in) {
  ABSL_ASSIGN_OR_RETURN(std::vector<metadata::Table> tables, ReadTables(in.getTables()));
  return metadata::EmbeddingCollection{std::move(tables), FromText(in.getDevice())};
}

void Write(const metadata::EmbeddingCollection& module, Envelope::Builder envelope) {
  auto out = envelope.initEmbeddingCollection();
  WriteTables(module.tables, out.initTables(module.tables.size()));
  out.setDevice(ToText(module.device));
}

metadata::Module Read(schema::PositionWeightedModule::Reader in) {
  return metadata::PositionWeightedModule{in.getMaxFeatureLength()};
}

void Write(const metadata::PositionWeightedModule& module, Envelope::Builder envelope) {
  envelope.initPositionWeightedModule().setMaxFeatureLength(module.max_feature_length);
}

metadata::Module Read(schema::PositionWeightedModuleCollection::Reader in) {
  metadata::PositionWeightedModuleCollection module;
  for (const auto feature : in.getFeatures()) {
    module.max_feature_lengths.emplace_back(FromText(feature.getName()),
                                            feature.getMaxFeatureLength());
  }
  return module;
}

void Write(const metadata::PositionWeightedModuleCollection& module, Envelope::Builder envelope) {
  const auto& lengths = module.max_feature_lengths;
  auto out = envelope.initPositionWeightedModuleCollection().initFeatures(lengths.size());
  for (size_t i = 0; i < lengths.size(); ++i) {
    out[i].setName(ToText(lengths[i].first));
    out[i].setMaxFeatureLength(lengths[i].second);
  }
}

metadata::Module Read(schema::FeatureProcessedEmbeddingBagCollection::Reader in) {
  return metadata::FeatureProcessedEmbeddingBagCollection{in.getIsFpCollection(),
                                                          ToVector(in.getFeatures())};
}

void Write(const metadata::FeatureProcessedEmbeddingBagCollection& module,
           Envelope::Builder envelope) {
  auto out = envelope.initFeatureProcessedEmbeddingBagCollection();
  out.setIsFpCollection(module.is_fp_collection);
  Fill(out.initFeatures(module.features.size()), module.features);
}

metadata::Module Read(schema::KTRegroupAsDict::Reader in) {
  metadata::KTRegroupAsDict module{.keys = ToVector(in.getKeys())};
  for (const auto group : in.getGroups()) module.groups.push_back(ToVector(group));
  if (in.getEmbDtype().size() > 0) module.emb_dtype = FromText(in.getEmbDtype());
  return module;
}

void Write(const metadata::KTRegroupAsDict& module, Envelope::Builder envelope) {
  auto out = envelope.initKtRegroupAsDict();
  auto groups = out.initGroups(module.groups.size());
  for (size_t i = 0; i < module.groups.size(); ++i) {
    Fill(groups.init(i, module.groups[i].size()), module.groups[i]);
  }
  Fill(out.initKeys(module.keys.size()), module.keys);
  if (module.emb_dtype) out.setEmbDtype(ToText(*module.emb_dtype));
}

metadata::Module Read(schema::ManagedCollisionModule::Reader in) {
  metadata::ManagedCollisionModule module{.zch_size = in.getZchSize()};
  if (in.getInputModulus() != 0) module.input_modulus = in.getInputModulus();
  return module;
}

void Write(const metadata::ManagedCollisionModule& module, Envelope::Builder envelope) {
  auto out = envelope.initManagedCollisionModule();
  out.setZchSize(module.zch_size);
  out.setInputModulus(module.input_modulus.value_or(0));
}

metadata::Module Read(schema::ManagedCollisionCollection::Reader in) {
  metadata::ManagedCollisionCollection module;
  for (const auto table : in.getTables()) {
    module.features_by_table.emplace_back(FromText(table.getName()),
                                          ToVector(table.getFeatureNames()));
  }
  return module;
}

void Write(const metadata::ManagedCollisionCollection& module, Envelope::Builder envelope) {
  auto out = envelope.initManagedCollisionCollection().initTables(module.features_by_table.size());
  for (size_t i = 0; i < module.features_by_table.size(); ++i) {
    const auto& [name, features] = module.features_by_table[i];
    out[i].setName(ToText(name));
    Fill(out[i].initFeatureNames(features.size()), features);
  }
}

void Write(const metadata::ManagedCollisionEmbeddingBagCollection& module,
           Envelope::Builder envelope) {
  envelope.initManagedCollisionEmbeddingBagCollection().setReturnRemappedFeatures(
      module.return_remapped_features);
}

void Write(const metadata::ManagedCollisionEmbeddingCollection& module,
           Envelope::Builder envelope) {
  envelope.initManagedCollisionEmbeddingCollection().setReturnRemappedFeatures(
      module.return_remapped_features);
}

void Write(const metadata::ComputeKJTToJTDict&, Envelope::Builder envelope) {
  envelope.setComputeKjtToJtDict();
}

void Write(const metadata::ComputeJTDictToKJT&, Envelope::Builder envelope) {
  envelope.setComputeJtDictToKjt();
}

}  // namespace

absl::StatusOr<metadata::Module> ReadCapnpFields(Envelope::Reader envelope) {
  switch (envelope.which()) {
    case Envelope::OPAQUE:
      return absl::InvalidArgumentError("the metadata holds opaque bytes, not a sparse module");
    case Envelope::EMBEDDING_BAG_COLLECTION:
      return Read(envelope.getEmbeddingBagCollection());
    case Envelope::EMBEDDING_COLLECTION:
      return Read(envelope.getEmbeddingCollection());
    case Envelope::POSITION_WEIGHTED_MODULE:
      return Read(envelope.getPositionWeightedModule());
    case Envelope::POSITION_WEIGHTED_MODULE_COLLECTION:
      return Read(envelope.getPositionWeightedModuleCollection());
    case Envelope::FEATURE_PROCESSED_EMBEDDING_BAG_COLLECTION:
      return Read(envelope.getFeatureProcessedEmbeddingBagCollection());
    case Envelope::KT_REGROUP_AS_DICT:
      return Read(envelope.getKtRegroupAsDict());
    case Envelope::MANAGED_COLLISION_MODULE:
      return Read(envelope.getManagedCollisionModule());
    case Envelope::MANAGED_COLLISION_COLLECTION:
      return Read(envelope.getManagedCollisionCollection());
    case Envelope::MANAGED_COLLISION_EMBEDDING_BAG_COLLECTION:
      return metadata::ManagedCollisionEmbeddingBagCollection{
          envelope.getManagedCollisionEmbeddingBagCollection().getReturnRemappedFeatures()};
    case Envelope::MANAGED_COLLISION_EMBEDDING_COLLECTION:
      return metadata::ManagedCollisionEmbeddingCollection{
          envelope.getManagedCollisionEmbeddingCollection().getReturnRemappedFeatures()};
    case Envelope::COMPUTE_KJT_TO_JT_DICT:
      return metadata::ComputeKJTToJTDict();
    case Envelope::COMPUTE_JT_DICT_TO_KJT:
      return metadata::ComputeJTDictToKJT();
  }
  return Unknown("kind of module", envelope.which());
}

void WriteCapnpFields(const metadata::Module& module, Envelope::Builder envelope) {
  std::visit([&](const auto& kind) { Write(kind, envelope); }, module);
}

}  // namespace regraft
