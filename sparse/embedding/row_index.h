#ifndef REGRAFT_SPARSE_EMBEDDING_ROW_INDEX_H_
#define REGRAFT_SPARSE_EMBEDDING_ROW_INDEX_H_

#include <atomic>
#include <cstdint>
#include <memory>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "regraft/sparse/kernels/id_filter.h"

namespace regraft {

// A hash table from an id to the versions of its row. One thread may add to it while any number
// read, and nothing is ever removed. A Bloom filter in front answers for most ids that it lacks,
// from memory that is small enough to stay in the cache.
//
// This is a handle: copies share the table.
class RowIndex {
 public:
  // Its row follows it in memory, so that one miss of the cache brings both.
  struct Version {
    const uint8_t* row() const { return reinterpret_cast<const uint8_t*>(this + 1); }

    int64_t generation;
    const Version* older;  // Null for the first.
  };

  // With room for at least this many ids.
  static absl::StatusOr<RowIndex> Create(int64_t ids);

  int64_t capacity() const { return slot_count() / 2; }

  IdFilter filter() const { return filter_; }

  // Starts to fetch what Newest and Push will read.
  void Prefetch(int64_t id) const {
    __builtin_prefetch(&slots_[HomeOf(id)]);
    __builtin_prefetch(&filter_.WordOf(id));
  }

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

  static constexpr int kSlotsPerWordLog2 = 4;

  RowIndex() = default;

  int64_t slot_count() const { return int64_t{1} << (64 - shift_); }

  // By the top bits, so that copying to a larger index writes from front to back.
  uint64_t HomeOf(int64_t id) const { return IdFilter::Hash(id) >> shift_; }

  // The slot that has `id`, or else the empty one where it belongs.
  Slot& Probe(int64_t id) const;

  std::shared_ptr<void> memory_;
  Slot* slots_ = nullptr;
  int shift_ = 0;
  IdFilter filter_;
};

}  // namespace regraft

#endif  // REGRAFT_SPARSE_EMBEDDING_ROW_INDEX_H_
