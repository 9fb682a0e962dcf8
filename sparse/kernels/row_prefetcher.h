#ifndef REGRAFT_SPARSE_KERNELS_ROW_PREFETCHER_H_
#define REGRAFT_SPARSE_KERNELS_ROW_PREFETCHER_H_

// A lookup spends its time waiting for memory, and most bags are too short to hide that. So rows
// are asked for a fixed number of ids ahead, wherever bags and features end: a kernel looks ahead
// within its feature, and a HeadPrefetcher covers the first ids of the features to come. One sample
// of many features then keeps as many rows in flight as one long bag.

#include <algorithm>
#include <cstdint>

#include "absl/types/span.h"
#include "hwy/base.h"
#include "regraft/sparse/kernels/lookup_request.h"
#include "regraft/sparse/kernels/row_encoding.h"

namespace regraft {

inline constexpr int64_t kPrefetchDistance = 32;  // In ids.

class RowPrefetcher {
 public:
  explicit RowPrefetcher(const TableView& table)
      : table_(reinterpret_cast<uintptr_t>(table.data)),
        row_stride_(table.row_stride),
        last_byte_(std::min(table.row_bytes, kMaxRowBytes) - 1) {}

  // `id` need not be checked: a wild address is harmless here, and unsigned integers may wrap.
  // Knowing that rows have at least `kMinRowBytes` unrolls the loop.
  template <uintptr_t kMinRowBytes = 1>
  HWY_INLINE void Prefetch(int64_t id) const {
    const uintptr_t row = table_ + static_cast<uintptr_t>(id) * row_stride_;
    uintptr_t offset = 0;
    HWY_UNROLL(8)
    for (; offset < kMinRowBytes; offset += kLineBytes) PrefetchLine(row + offset);
    for (; HWY_UNLIKELY(offset < last_byte_); offset += kLineBytes) PrefetchLine(row + offset);
    PrefetchLine(row + last_byte_);  // A row that is not aligned spills into one more line.
  }

 private:
  static constexpr uintptr_t kLineBytes = 64;
  // By this far into a row the hardware has seen the pattern.
  static constexpr int64_t kMaxRowBytes = 1024;

  static HWY_INLINE void PrefetchLine(uintptr_t address) {
    __builtin_prefetch(reinterpret_cast<const void*>(address));  // NOLINT(*-int-to-ptr)
  }

  uintptr_t table_;
  uintptr_t row_stride_;
  uintptr_t last_byte_;
};

// Prefetches each feature's head: the first kPrefetchDistance ids of its bags [begin, end).
template <typename Id>
class HeadPrefetcher {
 public:
  HeadPrefetcher(absl::Span<const FeatureLookup> features, const Id* ids, int64_t begin,
                 int64_t end)
      : remaining_(features), ids_(ids), begin_(begin), end_(end) {}

  // Call before looking up each of the features, in order.
  HWY_INLINE void Reach(const FeatureLookup& feature) {
    ids_ahead_ -= Head(feature).size();
    while (ids_ahead_ < kPrefetchDistance && !remaining_.empty()) {
      const RowPrefetcher rows(*remaining_.front().table);
      const absl::Span<const Id> head = Head(remaining_.front());
      for (const Id id : head) rows.Prefetch(id);
      ids_ahead_ += head.size();
      remaining_.remove_prefix(1);
    }
  }

 private:
  HWY_INLINE absl::Span<const Id> Head(const FeatureLookup& feature) const {
    const int64_t first = feature.first_id(begin_);
    const int64_t size = std::min(feature.first_id(end_) - first, kPrefetchDistance);
    return {ids_ + first, static_cast<size_t>(size)};
  }

  absl::Span<const FeatureLookup> remaining_;
  const Id* ids_;
  int64_t begin_;
  int64_t end_;
  int64_t ids_ahead_ = 0;  // Prefetched, in features not yet reached.
};

}  // namespace regraft

#endif  // REGRAFT_SPARSE_KERNELS_ROW_PREFETCHER_H_
