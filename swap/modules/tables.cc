#include "regraft/swap/modules/tables.h"

#include "absl/strings/str_cat.h"
#include "regraft/serialization/metadata/capnp_metadata.h"
#include "regraft/serialization/serializer.h"
#include "regraft/sparse/embedding/embedding_bag_collection.h"
#include "regraft/sparse/embedding/embedding_collection.h"
#include "regraft/swap/modules/adapter.h"

namespace regraft {

std::vector<TableRef> ListTables(const Module& root) {
  std::vector<TableRef> tables;
  root.ForEach([&](const std::string& path, const Module& module) {
    const auto* pooled = Unwrap<EmbeddingBagCollection>(&module);
    const auto* unpooled = Unwrap<EmbeddingCollection>(&module);
    if (!pooled && !unpooled) return;
    for (const TableConfig& config : pooled ? pooled->tables() : unpooled->tables()) {
      const std::string weight = metadata::WeightName(config.name, pooled != nullptr);
      tables.push_back({path, JoinPath(path, weight), config, pooled != nullptr,
                        pooled ? &pooled->options() : &unpooled->options()});
    }
  });
  return tables;
}

absl::StatusOr<at::Tensor> ChangedMetadata(const Module& lookup,
                                           const std::map<std::string, TableChange>& changes) {
  if (!Unwrap<EmbeddingBagCollection>(&lookup) && !Unwrap<EmbeddingCollection>(&lookup)) {
    return absl::InvalidArgumentError(
        absl::StrCat("this '", lookup.type_name(), "' is not one of Regraft's two lookups"));
  }
  metadata::Module description = dynamic_cast<const DescribedModule&>(lookup).description();
  for (metadata::Table& table : *metadata::TablesOf(description)) {
    const auto change = changes.find(table.name);
    if (change == changes.end()) continue;
    table.format = change->second.format;
    table.layout = change->second.layout;
    table.store_key = change->second.store_key;
  }
  return MetadataFromBytes(WriteCapnpMetadata(description));
}

}  // namespace regraft
