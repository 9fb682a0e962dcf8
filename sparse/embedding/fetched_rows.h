#ifndef REGRAFT_SPARSE_EMBEDDING_FETCHED_ROWS_H_
#define REGRAFT_SPARSE_EMBEDDING_FETCHED_ROWS_H_

#include <cstdint>
#include <memory>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "regraft/sparse/embedding/row_store.h"
#include "regraft/sparse/kernels/lookup_request.h"

namespace regraft {

// A lookup in tables that a RowStore holds, turned into one that the kernels can do. Each row that
// it needs is fetched once into a small local table, and the ids are renumbered to match. So the
// results, and what is said of a bad id, are exactly those of local tables.
class FetchedRows {
 public:
  // `keys` has an entry for each of the request's features: its table's key in `store`, or nothing
  // if that table is local. Of a stored table's view, only the data is ignored.
  static absl::StatusOr<std::unique_ptr<const FetchedRows>> Fetch(
      RowStore& store, const LookupRequest& request, absl::Span<const std::string_view> keys);

  // It writes where the original would.
  const LookupRequest& request() const { return request_; }

 private:
  struct LocalTable;

  FetchedRows() = default;

  LookupRequest request_;
  std::vector<FeatureLookup> features_;
  std::vector<int64_t> ids_;
  std::vector<int64_t> offsets_;
  std::vector<float> weights_;
  std::vector<std::shared_ptr<LocalTable>> tables_;
};

}  // namespace regraft

#endif  // REGRAFT_SPARSE_EMBEDDING_FETCHED_ROWS_H_
