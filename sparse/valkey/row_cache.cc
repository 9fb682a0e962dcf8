#include "regraft/sparse/valkey/row_cache.h"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <mutex>
#include <numeric>

#include "absl/status/status.h"
#include "absl/strings/str_cat.h"

namespace regraft::valkey {
namespace {

// Small shards keep both contention and the longest eviction short, whatever the cache's size.
constexpr size_t kShardBytes = size_t{1} << 20;

}  // namespace

absl::StatusOr<std::unique_ptr<RowCache>> RowCache::Create(size_t bytes) {
  std::unique_ptr<RowCache> cache(new RowCache);
  const size_t size = bytes - bytes % getpagesize();
  if (size == 0) return cache;
  void* base = mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (base == MAP_FAILED) {
    return absl::ErrnoToStatus(errno, absl::StrCat("cannot make a cache of ", bytes, " bytes"));
  }
  const size_t count = std::max<size_t>(1, size / kShardBytes);
  const size_t share = (size / count - sizeof(CacheShard)) / 8 * 8;
  cache->mapping_ = {static_cast<uint8_t*>(base), size};
  cache->shards_ = {static_cast<CacheShard*>(base), count};
  for (size_t i = 0; i < count; ++i) {
    std::construct_at(&cache->shards_[i],
                      cache->mapping_.subspan(count * sizeof(CacheShard) + i * share, share));
  }
  return cache;
}

RowCache::~RowCache() {
  std::destroy(shards_.begin(), shards_.end());
  if (!mapping_.empty()) munmap(mapping_.data(), mapping_.size());
}

std::vector<size_t> RowCache::Read(const RowStore::Rows& rows) {
  std::vector<size_t> missing;
  if (shards_.empty()) {
    missing.resize(rows.indices.size());
    std::iota(missing.begin(), missing.end(), 0);
    return missing;
  }
  RowKey key = {.table = NumberOf(rows.table), .row_bytes = static_cast<uint32_t>(rows.row_bytes)};
  constexpr size_t kAhead = 16;
  uint64_t hashes[kAhead];
  for (size_t begin = 0; begin < rows.indices.size(); begin += kAhead) {
    const size_t end = std::min(begin + kAhead, rows.indices.size());
    for (size_t i = begin; i < end; ++i) {
      key.index = rows.indices[i];
      const uint64_t hash = hashes[i - begin] = key.Hash();
      ShardOf(hash).PrefetchBucket(hash);
    }
    for (const uint64_t hash : absl::MakeSpan(hashes, end - begin)) {
      ShardOf(hash).PrefetchEntry(hash, key.row_bytes);
    }
    for (size_t i = begin; i < end; ++i) {
      key.index = rows.indices[i];
      const uint64_t hash = hashes[i - begin];
      if (!ShardOf(hash).Find(key, hash, rows.out + i * rows.row_bytes)) missing.push_back(i);
    }
  }
  return missing;
}

void RowCache::Insert(const RowStore::Rows& rows, absl::Span<const size_t> positions) {
  if (shards_.empty() || positions.empty()) return;
  RowKey key = {.table = NumberOf(rows.table), .row_bytes = static_cast<uint32_t>(rows.row_bytes)};
  for (const size_t i : positions) {
    key.index = rows.indices[i];
    const uint64_t hash = key.Hash();
    ShardOf(hash).Insert(key, hash, rows.out + i * rows.row_bytes);
  }
}

uint32_t RowCache::NumberOf(std::string_view table) {
  {
    const std::shared_lock lock(mutex_);
    const auto found = table_numbers_.find(table);
    if (found != table_numbers_.end()) return found->second;
  }
  const std::lock_guard lock(mutex_);
  return table_numbers_.try_emplace(table, table_numbers_.size()).first->second;
}

}  // namespace regraft::valkey
