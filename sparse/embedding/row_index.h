#ifndef REGRAFT_SPARSE_EMBEDDING_ROW_INDEX_H_
#define REGRAFT_SPARSE_EMBEDDING_ROW_INDEX_H_

#include <array>
#include <atomic>
#include <cstdint>
#include <memory>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "regraft/sparse/kernels/id_filter.h"

namespace regraft {

// A hash table from an id to the versions of its row, from which nothing is ever removed. A Bloom
// filter in front answers for most ids that it lacks, from memory that can stay in the cache.
//
// Copies share their memory. One thread may add to one of them while others read the rest, which
// keep all that they had, and may or may not see what is added.
class RowIndex {
 public:
  // Its row follows it in memory, so that one miss of the cache brings both.
  struct Version {
    const uint8_t* row() const { return reinterpret_cast<const uint8_t*>(this + 1); }

    int64_t generation;
    const Version* older;  // Null for the first.
  };

  int64_t size() const { return size_; }  // In ids.

  // Prepares for this many more ids. The methods below need that to have been done once.
  absl::Status Reserve(int64_t more);

  IdFilter filter() const { return filter_; }

  // Starts to fetch what Newest and Push will read.
  void Prefetch(int64_t id) const {
    const Shard& shard = shards_[ShardOf(id)];
    __builtin_prefetch(&shard.slots[shard.HomeOf(id)]);
    __builtin_prefetch(&filter_.WordOf(id));
  }

  // Null if there is none.
  const Version* Newest(int64_t id) const;

  // Makes `version`, which must outlive all copies, the newest, and gives it its `older`.
  absl::Status Push(int64_t id, Version& version);

  // With each id's newest version, in no useful order.
  void ForEach(absl::FunctionRef<void(int64_t id, const Version& newest)> visit) const;

 private:
  // Shards double at different loads, so that no one addition has to copy the whole index.
  static constexpr int kShardBits = 6;

  struct Slot {
    std::atomic<int64_t> key;  // The id plus one, so that zeros are an empty slot.
    std::atomic<const Version*> newest;
  };

  struct Shard {
    uint64_t HomeOf(int64_t id) const { return IdFilter::Hash(id) << kShardBits >> (64 - bits); }

    // The slot that has `id`, or else the empty one where it belongs.
    Slot& Probe(int64_t id) const;
    void ForEach(absl::FunctionRef<void(int64_t id, const Version& newest)> visit) const;
    absl::Status Double();

    std::shared_ptr<Slot[]> slots;
    int bits = 0;  // It has two to this power of slots, or none.
    int64_t size = 0;
  };

  static size_t ShardOf(int64_t id) { return IdFilter::Hash(id) >> (64 - kShardBits); }
  int64_t Capacity(size_t shard) const;

  std::array<Shard, 1 << kShardBits> shards_;
  int64_t size_ = 0;
  IdFilter filter_;
  std::shared_ptr<void> filter_memory_;
};

}  // namespace regraft

#endif  // REGRAFT_SPARSE_EMBEDDING_ROW_INDEX_H_
