#ifndef REGRAFT_SPARSE_EMBEDDING_TABLE_CONFIG_H_
#define REGRAFT_SPARSE_EMBEDDING_TABLE_CONFIG_H_

#include <string>
#include <vector>

#include <memory>
#include "regraft/sparse/embedding/embedding_table.h"
#include "regraft/sparse/embedding/row_store.h"
#include "regraft/sparse/kernels/lookup_modes.h"  // IWYU pragma: export

namespace regraft {

// One table of a collection.
struct TableConfig {
  std::string name;
  // The features looked up in it. With none, it serves the feature of its own name.
  std::vector<std::string> features;
  // An EmbeddingCollection does not pool, and ignores this.
  Pooling pooling = Pooling::kSum;
  EmbeddingTable table;
};

struct LookupOptions {
  BadIdPolicy bad_ids = BadIdPolicy::kError;
  // Where the tables are copied to and the results are. Features always come from the CPU.
  at::Device device = at::kCPU;
  // Holds the rows of those tables that are EmbeddingTable::Remote.
  std::shared_ptr<RowStore> store;
  // Whether a feature whose bags are all equal is pooled just once.
  bool pools_equal_bags_once = true;
};

}  // namespace regraft

#endif  // REGRAFT_SPARSE_EMBEDDING_TABLE_CONFIG_H_
