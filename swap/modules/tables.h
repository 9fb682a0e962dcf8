#ifndef REGRAFT_SWAP_MODULES_TABLES_H_
#define REGRAFT_SWAP_MODULES_TABLES_H_

#include <map>
#include <string>
#include <vector>

#include "ATen/core/Tensor.h"
#include "absl/status/statusor.h"
#include "regraft/graph/runtime/module.h"
#include "regraft/sparse/embedding/table_config.h"

namespace regraft {

struct TableRef {
  std::string module_path;  // Of its lookup.
  std::string weight_name;  // Dotted, from the root.
  TableConfig config;
  bool pooled = false;                     // Whether the lookup is an EmbeddingBagCollection.
  const LookupOptions* options = nullptr;  // The lookup's, and valid while that is.
};

// The tables of every EmbeddingBagCollection and EmbeddingCollection in the tree, ordered as
// Module::ForEach visits those, and then as each lists its own.
std::vector<TableRef> ListTables(const Module& root);

// How a table is to be kept instead.
struct TableChange {
  RowFormat format;
  RowLayout layout;
  std::string store_key;  // Empty for a table that has a weight.
};

// The Cap'n Proto metadata that `lookup`, one of those two, has after `changes`, by table name.
absl::StatusOr<at::Tensor> ChangedMetadata(const Module& lookup,
                                           const std::map<std::string, TableChange>& changes);

}  // namespace regraft

#endif  // REGRAFT_SWAP_MODULES_TABLES_H_
