#ifndef REGRAFT_SPARSE_VALKEY_ROW_CACHE_H_
#define REGRAFT_SPARSE_VALKEY_ROW_CACHE_H_

#include <cstddef>
#include <cstdint>
#include <memory>
#include <shared_mutex>
#include <string>
#include <string_view>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "regraft/sparse/embedding/row_store.h"
#include "regraft/sparse/valkey/cache_shard.h"

namespace regraft::valkey {

// A thread-safe cache of the rows of many tables. Apart from the tables' names, all that it holds
// is in one mapping, whose pages are touched only as they fill.
class RowCache {
 public:
  // With less than a page, it holds nothing.
  static absl::StatusOr<std::unique_ptr<RowCache>> Create(size_t bytes);

  RowCache(const RowCache&) = delete;
  RowCache& operator=(const RowCache&) = delete;
  ~RowCache();

  // Fills in the rows that are here, and returns the positions of the others in `rows.indices`.
  std::vector<size_t> Read(const RowStore::Rows& rows);

  // Offers the rows at `positions`, which the caller has filled in.
  void Insert(const RowStore::Rows& rows, absl::Span<const size_t> positions);

 private:
  RowCache() = default;

  uint32_t NumberOf(std::string_view table);
  CacheShard& ShardOf(uint64_t hash) { return shards_[(hash >> 32) * shards_.size() >> 32]; }

  absl::Span<uint8_t> mapping_;
  absl::Span<CacheShard> shards_;  // At the start of the mapping.
  std::shared_mutex mutex_;
  absl::flat_hash_map<std::string, uint32_t> table_numbers_;
};

}  // namespace regraft::valkey

#endif  // REGRAFT_SPARSE_VALKEY_ROW_CACHE_H_
