// The kernels know nothing of overlays. Each id is replaced by its row's address, in the table or
// in the overlay, and the table by one that spans all memory and has a row at every byte.

#include "regraft/sparse/embedding/overlaid_lookup.h"

#include <algorithm>
#include <cstddef>
#include <utility>
#include <variant>

#include "absl/container/fixed_array.h"
#include "absl/container/inlined_vector.h"
#include "regraft/sparse/embedding/row_overlay.h"
#include "regraft/sparse/kernels/id_filter.h"

namespace regraft {
namespace {

// Where that table starts, which is the lowest address that is not null.
constexpr intptr_t kOrigin = 1;
constexpr int64_t kBadId = INT64_MIN;

int64_t IdAt(const uint8_t* row) { return reinterpret_cast<intptr_t>(row) - kOrigin; }

TableView AllOfMemory(TableView table) {
  table.data = reinterpret_cast<const uint8_t*>(kOrigin);  // NOLINT(*-int-to-ptr)
  table.rows = INT64_MAX;
  table.row_stride = 1;
  return table;
}

// An id that an overlay may have, and that is not yet replaced.
struct Candidate {
  const FeatureLookup* feature;
  int64_t* id;
};

using Candidates = absl::InlinedVector<Candidate, 128>;

// Replaces the ids that the overlay surely lacks, and lists the other good ones.
void Sift(const LookupRequest& request, const FeatureLookup& feature, absl::Span<int64_t> ids,
          Candidates& candidates) {
  constexpr size_t kStep = 1024;
  const TableView& table = *feature.table;
  int64_t forgiven = 0;
  for (size_t begin = 0; begin < ids.size(); begin += kStep) {
    int64_t left[kStep];
    const int64_t count = LocateRows(table, IdAt(table.data), feature.overlay->index().filter(),
                                     ids.subspan(begin, kStep), left);
    for (const int64_t position : absl::MakeSpan(left, count)) {
      int64_t& id = ids[begin + position];
      if (id < 0 || id >= table.rows) {
        if (request.IsPruned(table, id)) continue;
        id = request.bad_ids == BadIdPolicy::kRowZero ? 0 : kBadId;
        if (id == kBadId) continue;
        ++forgiven;
      }
      candidates.push_back({&feature, &id});
    }
  }
  if (forgiven > 0 && table.forgiven_ids) *table.forgiven_ids += forgiven;
}

// Each loop is short and misses the cache once a turn, so that many misses overlap.
void Resolve(absl::Span<const Candidate> all) {
  constexpr size_t kStep = 256;
  for (size_t begin = 0; begin < all.size(); begin += kStep) {
    const absl::Span<const Candidate> some = all.subspan(begin, kStep);
    for (const auto& [feature, id] : some) feature->overlay->index().Prefetch(*id);
    for (const auto& [feature, id] : some)
      __builtin_prefetch(feature->overlay->index().Newest(*id));
    for (const auto& [feature, id] : some) {
      const uint8_t* fresh = feature->overlay->Find(*id);
      *id = IdAt(fresh ? fresh : feature->table->row(*id));
    }
  }
}

// Whether the kernel met a bad id.
template <typename Id>
bool RunByAddress(decltype(PoolBags) kernel, const LookupRequest& request, const Id* all_ids,
                  int64_t begin, int64_t end) {
  size_t id_count = 0;
  for (const FeatureLookup& feature : request.features)
    id_count += feature.first_id(end) - feature.first_id(begin);
  // Two features may read the same ids, so each gets a copy of its part of the request.
  const size_t size = request.features.size();
  absl::FixedArray<FeatureLookup, 32> features(request.features.begin(), request.features.end());
  absl::InlinedVector<TableView, 32> tables;
  tables.reserve(size);
  absl::FixedArray<int64_t, 1024> ids(id_count);
  absl::FixedArray<int64_t, 1024> offsets(size * (end - begin + 1));
  absl::FixedArray<float, 1024> weights(request.weights ? id_count : 0);
  Candidates candidates;

  int64_t next_id = 0;
  int64_t* next_offset = offsets.data();
  for (FeatureLookup& feature : features) {
    const int64_t first = feature.first_id(begin);
    const int64_t count = feature.first_id(end) - first;
    std::copy_n(all_ids + first, count, ids.data() + next_id);
    if (request.weights) std::copy_n(request.weights + first, count, weights.data() + next_id);
    if (feature.overlay) {
      Sift(request, request.features[&feature - features.data()],
           {ids.data() + next_id, static_cast<size_t>(count)}, candidates);
      feature.table = &tables.emplace_back(AllOfMemory(*feature.table));
    }
    const int64_t skipped = std::min(begin, feature.num_bags);
    feature.out += (kernel == PoolBags ? skipped : first - feature.offsets[0]) * feature.out_stride;
    feature.num_bags = std::min(end, feature.num_bags) - skipped;
    const int64_t* bounds = std::exchange(feature.offsets, next_offset) + skipped;
    next_offset = std::transform(bounds, bounds + feature.num_bags + 1, next_offset,
                                 [=](int64_t offset) { return offset - first + next_id; });
    next_id += count;
  }
  Resolve(candidates);
  const LookupRequest by_address{features, ids.data(), request.weights ? weights.data() : nullptr,
                                 request.bad_ids, request.pruned_ids};
  return kernel(by_address, 0, end - begin).has_value();
}

}  // namespace

std::optional<BadId> OverlaidLookup(decltype(PoolBags) kernel, const LookupRequest& request,
                                    int64_t begin, int64_t end) {
  const auto run = [&](const auto* ids) { return RunByAddress(kernel, request, ids, begin, end); };
  if (std::ranges::any_of(request.features, &FeatureLookup::overlay) &&
      !std::visit(run, request.ids)) {
    return std::nullopt;
  }
  // The tables alone have the same bad ids, and tell them in the caller's terms.
  return kernel(request, begin, end);
}

}  // namespace regraft
