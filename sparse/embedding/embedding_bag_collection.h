#ifndef REGRAFT_SPARSE_EMBEDDING_EMBEDDING_BAG_COLLECTION_H_
#define REGRAFT_SPARSE_EMBEDDING_EMBEDDING_BAG_COLLECTION_H_

#include <cstdint>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "regraft/sparse/embedding/table_config.h"
#include "regraft/sparse/keyed_jagged_tensor.h"
#include "regraft/sparse/keyed_tensor.h"

namespace regraft {

// Looks up each feature's bags of ids and pools every bag into one row, like TorchRec's module of
// the same name. Immutable and thread-safe; copies share everything.
class EmbeddingBagCollection {
 public:
  // Tables may differ in dim, row format and pooling. A `weighted` collection multiplies each row
  // by its id's weight, and needs weights; any other ignores them.
  static absl::StatusOr<EmbeddingBagCollection> Create(std::vector<TableConfig> tables,
                                                       bool weighted = false,
                                                       LookupOptions options = {});

  // Gives float32 [batch, sum of output_widths()]. Features are found by name, and other keys are
  // ignored. With inverse indices, each bag is pooled once and copied to the samples that share it.
  absl::StatusOr<KeyedTensor> Forward(const KeyedJaggedTensor& features) const;

  // As given, except that every table lists its features.
  const std::vector<TableConfig>& tables() const;
  bool weighted() const;
  const LookupOptions& options() const;

  // Ordered by table, then by that table's features. A feature that is in several tables is named
  // "feature@table".
  const std::vector<std::string>& output_keys() const;
  const std::vector<int64_t>& output_widths() const;

 private:
  struct State;

  explicit EmbeddingBagCollection(std::shared_ptr<const State> state) : state_(std::move(state)) {}

  std::shared_ptr<const State> state_;
};

}  // namespace regraft

#endif  // REGRAFT_SPARSE_EMBEDDING_EMBEDDING_BAG_COLLECTION_H_
