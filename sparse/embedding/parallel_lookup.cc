#include "regraft/sparse/embedding/parallel_lookup.h"

#include <algorithm>
#include <cstdint>
#include <mutex>
#include <optional>
#include <tuple>

#include "ATen/Parallel.h"
#include "regraft/sparse/embedding/overlaid_lookup.h"
#include "regraft/sparse/kernels/lookup.h"

namespace regraft {
namespace {

// Tens of microseconds of work, against the few that waking a thread takes.
constexpr int64_t kMinBytesPerThread = 256 << 10;
// A narrow row costs a whole cache line, and more for finding it.
constexpr int64_t kOverheadBytesPerRow = 64;

// Roughly the memory that the request moves.
int64_t EstimateBytes(const LookupRequest& request) {
  int64_t bytes = 0;
  for (const FeatureLookup& feature : request.features) {
    const int64_t ids = feature.offsets[feature.num_bags] - feature.offsets[0];
    bytes += ids * (feature.table->row_bytes + kOverheadBytesPerRow);
    bytes += feature.num_bags * feature.table->encoding.dim * int64_t{sizeof(float)};
  }
  return bytes;
}

std::optional<BadId> RunBatch(decltype(PoolBags) kernel, const LookupRequest& request) {
  int64_t bags = 0;
  for (const FeatureLookup& feature : request.features) bags = std::max(bags, feature.num_bags);
  const int64_t shares = bags > 1 ? EstimateBytes(request) / kMinBytesPerThread : 1;
  if (shares <= 1) return OverlaidLookup(kernel, request, 0, bags);

  std::mutex mutex;
  std::optional<BadId> first;
  at::parallel_for(0, bags, (bags + shares - 1) / shares, [&](int64_t begin, int64_t end) {
    const std::optional<BadId> bad = OverlaidLookup(kernel, request, begin, end);
    if (!bad) return;
    const std::scoped_lock lock(mutex);
    if (!first || std::tie(bad->feature, bad->bag) < std::tie(first->feature, first->bag)) {
      first = bad;
    }
  });
  return first;
}

}  // namespace

std::optional<BadId> PoolBatch(const LookupRequest& request) { return RunBatch(PoolBags, request); }

std::optional<BadId> GatherBatch(const LookupRequest& request) {
  return RunBatch(GatherRows, request);
}

}  // namespace regraft
