#ifndef REGRAFT_SPARSE_EMBEDDING_EMBEDDING_COLLECTION_H_
#define REGRAFT_SPARSE_EMBEDDING_EMBEDDING_COLLECTION_H_

#include <cstdint>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "regraft/sparse/embedding/table_config.h"
#include "regraft/sparse/jagged_tensor.h"
#include "regraft/sparse/keyed_jagged_tensor.h"

namespace regraft {

class PreparedLookup;

// Looks up one row for every id, without pooling, like TorchRec's module of the same name.
// Immutable and thread-safe; copies share everything.
class EmbeddingCollection {
 public:
  // Tables may differ in dim and row format.
  static absl::StatusOr<EmbeddingCollection> Create(std::vector<TableConfig> tables,
                                                    LookupOptions options = {});

  // Gives each of output_keys() float32 [ids, dim], with its feature's lengths. Features are found
  // by name. Other keys, weights and inverse indices are ignored.
  absl::StatusOr<JaggedTensorDict> Forward(const KeyedJaggedTensor& features) const;

  // As given, except that every table lists its features.
  const std::vector<TableConfig>& tables() const;
  const LookupOptions& options() const;

  // Ordered by table, then by that table's features. A feature that is in several tables is named
  // "feature@table".
  const std::vector<std::string>& output_keys() const;
  const std::vector<int64_t>& output_widths() const;

 private:
  explicit EmbeddingCollection(std::shared_ptr<const PreparedLookup> lookup)
      : lookup_(std::move(lookup)) {}

  std::shared_ptr<const PreparedLookup> lookup_;
};

}  // namespace regraft

#endif  // REGRAFT_SPARSE_EMBEDDING_EMBEDDING_COLLECTION_H_
