#ifndef REGRAFT_SPARSE_KERNELS_LOOKUP_REQUEST_H_
#define REGRAFT_SPARSE_KERNELS_LOOKUP_REQUEST_H_

#include <algorithm>
#include <cstdint>
#include <variant>

#include "absl/types/span.h"
#include "regraft/sparse/kernels/lookup_modes.h"
#include "regraft/sparse/kernels/row_encoding.h"

namespace regraft {

class RowOverlay;

// One feature's share of a lookup: its table, its bags and where their rows go.
struct FeatureLookup {
  const TableView* table = nullptr;
  Pooling pooling = Pooling::kSum;

  // Bag `b` is ids [offsets[b], offsets[b + 1]) of the request. Kernels trust these to be in order
  // and within the ids.
  const int64_t* offsets = nullptr;
  int64_t num_bags = 0;

  // Output row `r` is the `dim` floats from `out + r * out_stride`, so it can be any run of columns
  // of a wider matrix.
  float* out = nullptr;
  int64_t out_stride = 0;

  // Unless null, it has rows that take the place of the table's own. OverlaidLookup reads it.
  const RowOverlay* overlay = nullptr;

  // Where `bag` starts; past the last bag, where the ids end.
  int64_t first_id(int64_t bag) const { return offsets[std::min(bag, num_bags)]; }

  // The bag of the id at `position`.
  int64_t BagOf(int64_t position) const {
    return std::upper_bound(offsets, offsets + num_bags, position) - offsets - 1;
  }
};

// What a pruning map gives for a row that was dropped.
inline constexpr int64_t kPrunedId = -1;

// The operands of a table-batched lookup. It owns nothing.
struct LookupRequest {
  absl::Span<const FeatureLookup> features;
  std::variant<const int32_t*, const int64_t*> ids;
  const float* weights = nullptr;  // One per id, or null.
  BadIdPolicy bad_ids = BadIdPolicy::kError;
  // Whether kPrunedId is a good id in every table. Its row is zeros, and it counts in a mean's
  // divisor.
  bool pruned_ids = false;

  bool IsPruned(const TableView& table, int64_t id) const {
    return id == kPrunedId && (pruned_ids || table.pruned_ids);
  }
};

// An id that is not a row of its table. A table with no rows reports one under kRowZero too.
struct BadId {
  int64_t feature = 0;  // Index into the request's features.
  int64_t bag = 0;
  int64_t id = 0;

  friend bool operator==(const BadId&, const BadId&) = default;
};

}  // namespace regraft

#endif  // REGRAFT_SPARSE_KERNELS_LOOKUP_REQUEST_H_
