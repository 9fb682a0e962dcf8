#ifndef REGRAFT_SPARSE_KERNELS_ID_FILTER_H_
#define REGRAFT_SPARSE_KERNELS_ID_FILTER_H_

#include <atomic>
#include <cstdint>

#include "absl/types/span.h"
#include "regraft/sparse/kernels/row_encoding.h"

namespace regraft {

// A Bloom filter of ids, in words that somebody else owns. An id's bits are all in one word. One
// thread may add ids while others ask.
struct IdFilter {
  static constexpr uint64_t kMultiplier = 0x9e3779b97f4a7c15;
  // Where in a hash the number of each of the id's bits starts. The top chooses the word.
  static constexpr int kBitShifts[] = {24, 30, 36};

  static uint64_t Hash(int64_t id) { return static_cast<uint64_t>(id) * kMultiplier; }

  static uint64_t BitsOf(int64_t id) {
    uint64_t bits = 0;
    for (const int start : kBitShifts) bits |= uint64_t{1} << (Hash(id) >> start & 63);
    return bits;
  }

  std::atomic<uint64_t>& WordOf(int64_t id) const { return words[Hash(id) >> shift]; }

  void Add(int64_t id) const {
    WordOf(id).store(WordOf(id).load(std::memory_order_relaxed) | BitsOf(id),
                     std::memory_order_relaxed);
  }

  // False only if `id` was never added.
  bool MayHave(int64_t id) const {
    return (BitsOf(id) & ~WordOf(id).load(std::memory_order_relaxed)) == 0;
  }

  std::atomic<uint64_t>* words = nullptr;  // Two to the power of `64 - shift`.
  int shift = 0;
};

// Replaces each of `ids` by `first + id * table.row_stride`, except for those that `filter` may
// have or that are no rows of `table`. Lists their positions in `left`, which has room for all, and
// gives their number.
int64_t LocateRows(const TableView& table, int64_t first, IdFilter filter, absl::Span<int64_t> ids,
                   int64_t* left);

}  // namespace regraft

#endif  // REGRAFT_SPARSE_KERNELS_ID_FILTER_H_
