#ifndef REGRAFT_SPARSE_EMBEDDING_TABLE_CONFIG_H_
#define REGRAFT_SPARSE_EMBEDDING_TABLE_CONFIG_H_

#include <string>
#include <vector>

#include "regraft/sparse/embedding/embedding_table.h"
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
};

}  // namespace regraft

#endif  // REGRAFT_SPARSE_EMBEDDING_TABLE_CONFIG_H_
