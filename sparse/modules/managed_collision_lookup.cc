#include "regraft/sparse/modules/managed_collision_lookup.h"

#include <cstdint>
#include <string>
#include <string_view>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "absl/status/status.h"
#include "absl/status/status_macros.h"
#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"
#include "absl/types/span.h"
#include "regraft/sparse/embedding/table_config.h"
#include "regraft/sparse/key_list.h"
#include "regraft/sparse/keyed_jagged_tensor.h"
#include "regraft/sparse/modules/managed_collision.h"

namespace regraft {
namespace {

std::string DescribeTable(const std::string& name, int64_t rows, const KeyList& features) {
  return absl::StrCat("'", name, "' with ", rows, " rows for ", features.ToString());
}

absl::Status CheckSameTables(absl::Span<const TableConfig> tables,
                             absl::Span<const ManagedCollisionTable> mappings) {
  if (tables.size() != mappings.size()) {
    return absl::InvalidArgumentError(absl::StrCat("there are ", mappings.size(), " mappings for ",
                                                   tables.size(), " tables; give one for each"));
  }
  // By name, since a quantized collection groups its tables by format.
  absl::flat_hash_map<std::string_view, const ManagedCollisionTable*> by_name;
  for (const ManagedCollisionTable& mapping : mappings) by_name[mapping.name] = &mapping;
  for (size_t i = 0; i < tables.size(); ++i) {
    const TableConfig& table = tables[i];
    const auto named = by_name.find(table.name);
    const ManagedCollisionTable& mapping = named == by_name.end() ? mappings[i] : *named->second;
    if (table.name == mapping.name && table.features == mapping.features &&
        table.table.rows() == mapping.module.num_rows()) {
      continue;
    }
    return absl::InvalidArgumentError(absl::StrCat(
        "table ", i, " is ", DescribeTable(table.name, table.table.rows(), table.features),
        ", but its mapping is ",
        DescribeTable(mapping.name, mapping.module.num_rows(), mapping.features)));
  }
  return absl::OkStatus();
}

}  // namespace

template <typename Lookup, typename Embeddings>
auto ManagedCollisionLookup<Lookup, Embeddings>::Create(Lookup lookup,
                                                        ManagedCollisionCollection remapper,
                                                        bool return_remapped_features)
    -> absl::StatusOr<ManagedCollisionLookup> {
  ABSL_RETURN_IF_ERROR(CheckSameTables(lookup.tables(), remapper.tables()));
  return ManagedCollisionLookup(std::move(lookup), std::move(remapper), return_remapped_features);
}

template <typename Lookup, typename Embeddings>
auto ManagedCollisionLookup<Lookup, Embeddings>::Forward(const KeyedJaggedTensor& features) const
    -> absl::StatusOr<Output> {
  ABSL_ASSIGN_OR_RETURN(KeyedJaggedTensor remapped, remapper_.Forward(features));
  ABSL_ASSIGN_OR_RETURN(Embeddings embeddings, lookup_.Forward(remapped));
  Output output = {.embeddings = std::move(embeddings)};
  if (return_remapped_features_) output.remapped_features = std::move(remapped);
  return output;
}

template class ManagedCollisionLookup<EmbeddingBagCollection, KeyedTensor>;
template class ManagedCollisionLookup<EmbeddingCollection, JaggedTensorDict>;

}  // namespace regraft
