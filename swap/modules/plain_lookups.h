// An EmbeddingCollection that stands for a model's `nn.Embedding`s. It is called with a tensor of
// ids for each of its outputs, of any shape, and gives a list of their rows.

#ifndef REGRAFT_SWAP_MODULES_PLAIN_LOOKUPS_H_
#define REGRAFT_SWAP_MODULES_PLAIN_LOOKUPS_H_

#include <cstdint>
#include <vector>

#include "absl/status/statusor.h"
#include "regraft/graph/runtime/value.h"
#include "regraft/graph/tiles/row_source.h"
#include "regraft/sparse/embedding/embedding_collection.h"
#include "regraft/sparse/kernels/lookup_request.h"

namespace regraft {

// Works wherever the rows are.
absl::StatusOr<Value> LookUpTensors(const EmbeddingCollection& collection, const Value::List& ids);

// The same for a tile program, which has no tensors.
class CollectionRows : public tiles::RowSource {
 public:
  // The collection's tables must outlive this.
  explicit CollectionRows(const EmbeddingCollection& collection);

  std::vector<int64_t> LocalWidths() const override;
  bool Read(absl::Span<const Bags> bags, const int64_t* ids, const float* weights,
            const RowUpdates* updates) const override;

 private:
  std::vector<TableView> tables_;  // One for each output, or none unless all are local.
  BadIdPolicy bad_ids_;
};

}  // namespace regraft

#endif  // REGRAFT_SWAP_MODULES_PLAIN_LOOKUPS_H_
