#ifndef REGRAFT_SPARSE_EMBEDDING_ROW_INDEX_H_
#define REGRAFT_SPARSE_EMBEDDING_ROW_INDEX_H_

#include <atomic>
#include <cstdint>
#include <memory>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"

namespace regraft {

// A hash table from an id to the versions of its row. One thread may add to it while any number
// read, and nothing is ever removed. A Bloom filter in front answers for most ids that it lacks,
// from memory that is small enough to stay in the cache.
//
// This is a handle: copies share the table.
class RowIndex {
 public:
  struct Version {
    const uint8_t* row;
    int64_t generation;
    const Version* older;  // Null for the first.
  };

  // With room for at least this many ids.
  static absl::StatusOr<RowIndex> Create(int64_t ids);

  int64_t capacity() const { return slot_count() * 7 / 10; }

  // False only if the index lacks `id`.
  bool MayHave(int64_t id) const {
    const uint64_t hash = Hash(id);
    return (BitsOf(hash) & ~WordOf(hash).load(std::memory_order_relaxed)) == 0;
  }

  // Starts to fetch what Newest and Push will read.
  void Prefetch(int64_t id) const { __builtin_prefetch(&slots_[Hash(id) >> shift_]); }

  // Null if there is none.
  const Version* Newest(int64_t id) const;

  // Makes `version`, which must outlive the index, the newest. The caller sees to the room.
  void Push(int64_t id, const Version& version);

  // With each id's newest version, in no useful order.
  void ForEach(absl::FunctionRef<void(int64_t id, const Version& newest)> visit) const;

 private:
  struct Slot {
    std::atomic<int64_t> key;  // The id plus one, so that zeros are an empty slot.
    std::atomic<const Version*> newest;
  };

  static constexpr int kSlotsPerWordLog2 = 3;

  // The top bits place an id, so that copying to a larger index writes from front to back.
  static uint64_t Hash(int64_t id) { return static_cast<uint64_t>(id) * 0x9e3779b97f4a7c15; }

  static uint64_t BitsOf(uint64_t hash) {
    return uint64_t{1} << (hash >> 24 & 63) | uint64_t{1} << (hash >> 30 & 63) |
           uint64_t{1} << (hash >> 36 & 63);
  }

  RowIndex() = default;

  int64_t slot_count() const { return int64_t{1} << (64 - shift_); }
  std::atomic<uint64_t>& WordOf(uint64_t hash) const {
    return filter_[hash >> (shift_ + kSlotsPerWordLog2)];
  }

  // The slot that has `id`, or else the empty one where it belongs.
  Slot& Probe(int64_t id) const;

  std::shared_ptr<void> memory_;
  Slot* slots_ = nullptr;
  std::atomic<uint64_t>* filter_ = nullptr;
  int shift_ = 0;
};

}  // namespace regraft

#endif  // REGRAFT_SPARSE_EMBEDDING_ROW_INDEX_H_
