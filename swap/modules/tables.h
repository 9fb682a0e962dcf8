#ifndef REGRAFT_SWAP_MODULES_TABLES_H_
#define REGRAFT_SWAP_MODULES_TABLES_H_

#include <optional>
#include <string>
#include <vector>

#include "ATen/core/Tensor.h"
#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "regraft/graph/runtime/module.h"
#include "regraft/sparse/embedding/table_config.h"

namespace regraft {

struct TableRef {
  std::string module_path;  // Of its lookup.
  std::string weight_name;  // Dotted, from the root.
  TableConfig config;
  bool pooled = false;  // Whether the lookup is an EmbeddingBagCollection.
};

// The tables of every EmbeddingBagCollection and EmbeddingCollection in the tree, ordered as
// Module::ForEach visits those, and then as each lists its own.
std::vector<TableRef> ListTables(const Module& root);

// The Cap'n Proto metadata that `lookup`, one of those two, would have after
// EmbeddingTable::ConvertTo(format_of(name)) on each table that is given a format. As there, a
// table that is in its format already keeps its layout, and any other becomes fused.
absl::StatusOr<at::Tensor> MetadataWithFormats(
    const Module& lookup,
    absl::FunctionRef<std::optional<RowFormat>(const std::string& table_name)> format_of);

}  // namespace regraft

#endif  // REGRAFT_SWAP_MODULES_TABLES_H_
