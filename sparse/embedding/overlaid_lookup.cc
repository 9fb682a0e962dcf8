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

// An id that an overlay may have, and where its row's address goes if so. All are resolved
// together, so that their cache misses overlap.
struct Candidate {
  const RowOverlay* overlay;
  int64_t id;
  int64_t* address;
};

using Candidates = absl::InlinedVector<Candidate, 128>;

// Writes the addresses of the table's own rows, and notes which the overlay may replace.
template <typename Id>
void Locate(const LookupRequest& request, const FeatureLookup& feature, absl::Span<const Id> ids,
            int64_t* addresses, Candidates& candidates) {
  constexpr size_t kStep = 256;
  const RowIndex& index = feature.overlay->index();
  const int64_t first = IdAt(feature.table->data);
  const int64_t stride = feature.table->row_stride;
  const uint64_t rows = feature.table->rows;
  int64_t stray = kBadId;
  if (request.bad_ids == BadIdPolicy::kRowZero) {
    const uint8_t* fresh = feature.overlay->Find(0);
    stray = fresh ? IdAt(fresh) : first;
  }
  int64_t forgiven = 0;
  for (size_t begin = 0; begin < ids.size(); begin += kStep) {
    // No branch waits for the filter.
    size_t passed[kStep];
    size_t count = 0;
    for (size_t i = begin; i < std::min(begin + kStep, ids.size()); ++i) {
      const int64_t id = ids[i];
      if (static_cast<uint64_t>(id) >= rows) [[unlikely]] {
        const bool is_pruned = request.IsPruned(*feature.table, id);
        addresses[i] = is_pruned ? id : stray;
        forgiven += !is_pruned && stray != kBadId;
        continue;
      }
      addresses[i] = first + id * stride;
      passed[count] = i;
      count += index.MayHave(id);
    }
    for (const size_t i : absl::MakeSpan(passed, count)) {
      index.Prefetch(ids[i]);
      candidates.push_back({feature.overlay, ids[i], addresses + i});
    }
  }
  if (forgiven > 0 && feature.table->forgiven_ids) *feature.table->forgiven_ids += forgiven;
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
  absl::FixedArray<FeatureLookup> features(request.features.begin(), request.features.end());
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
    const absl::Span<const Id> own(all_ids + first, feature.first_id(end) - first);
    if (feature.overlay) {
      Locate(request, feature, own, ids.data() + next_id, candidates);
      feature.table = &tables.emplace_back(AllOfMemory(*feature.table));
    } else {
      std::ranges::copy(own, ids.data() + next_id);
    }
    if (request.weights) std::copy_n(request.weights + first, own.size(), &weights.data()[next_id]);

    const int64_t skipped = std::min(begin, feature.num_bags);
    feature.out += (kernel == PoolBags ? skipped : first - feature.offsets[0]) * feature.out_stride;
    feature.num_bags = std::min(end, feature.num_bags) - skipped;
    const int64_t* bounds = std::exchange(feature.offsets, next_offset) + skipped;
    next_offset = std::transform(bounds, bounds + feature.num_bags + 1, next_offset,
                                 [=](int64_t offset) { return offset - first + next_id; });
    next_id += own.size();
  }
  for (const auto& [overlay, id, address] : candidates) {
    if (const uint8_t* fresh = overlay->Find(id)) *address = IdAt(fresh);
  }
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
