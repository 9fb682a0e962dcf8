#ifndef REGRAFT_SPARSE_VALKEY_CACHE_SHARD_H_
#define REGRAFT_SPARSE_VALKEY_CACHE_SHARD_H_

#include <cstddef>
#include <cstdint>
#include <mutex>
#include <optional>

#include "absl/types/span.h"

namespace regraft::valkey {

struct RowKey {
  int64_t index;
  uint32_t table;
  uint32_t row_bytes;

  bool operator==(const RowKey&) const = default;

  // A shard uses the low 32 bits, and leaves the rest for choosing among shards.
  uint64_t Hash() const;
};

// Caches rows of any sizes in one fixed piece of memory, and allocates nothing. Thread-safe.
//
// The policy is S3-FIFO. A new row waits in a small queue, and moves on to the main one only if it
// is read there, or comes back soon after leaving. So a scan passes through without pushing out hot
// rows. Rows in the main queue go round again for as long as they are read.
class CacheShard {
 public:
  // `memory` is zeroed, aligned to 8 bytes, from 1 KiB to 4 GiB long, and outlives the shard.
  explicit CacheShard(absl::Span<uint8_t> memory);

  // Copies the row to `out` if it is here.
  bool Find(const RowKey& key, uint64_t hash, uint8_t* out);

  // Ignores a row that is here already, or is larger than the small queue.
  void Insert(const RowKey& key, uint64_t hash, const uint8_t* row);

  // Find reads a bucket and then an entry. These start each read early, in that order.
  void PrefetchBucket(uint64_t hash) const { __builtin_prefetch(&buckets_[BucketOf(hash)]); }
  void PrefetchEntry(uint64_t hash, uint32_t row_bytes);

 private:
  struct Entry;

  // A ring of entries, by their offsets in the shard's memory. An entry never wraps round.
  class Queue {
   public:
    Queue() = default;
    Queue(uint32_t begin, uint32_t end) : begin_(begin), end_(end), front_(begin), back_(begin) {}

    uint32_t capacity() const { return end_ - begin_; }
    uint32_t front() const { return front_; }
    // Finds room at the back, as it always does for the size that was just popped.
    std::optional<uint32_t> Push(uint32_t size);
    void Pop(uint32_t size);

   private:
    uint32_t begin_ = 0;
    uint32_t end_ = 0;
    uint32_t front_ = 0;
    uint32_t back_ = 0;
    uint32_t wrap_ = 0;  // While the back is before the front, where the front's run ends.
  };

  size_t BucketOf(uint64_t hash) const { return (hash & UINT32_MAX) * buckets_.size() >> 32; }
  Entry& At(uint32_t offset);
  uint32_t& LinkTo(const RowKey& key, uint64_t hash);
  void Move(uint32_t from, uint32_t to);
  uint32_t MakeRoomInMain(uint32_t size);
  uint32_t MakeRoomInSmall(uint32_t size);

  std::mutex mutex_;
  uint8_t* memory_;
  absl::Span<uint32_t> buckets_;  // The offset of each chain's first entry, or 0.
  absl::Span<uint16_t> ghosts_;   // By bucket, a trace of the last row that left unread.
  Queue small_;
  Queue main_;
  bool warm_ = false;  // Until the main queue first fills, every row goes there.
};

}  // namespace regraft::valkey

#endif  // REGRAFT_SPARSE_VALKEY_CACHE_SHARD_H_
