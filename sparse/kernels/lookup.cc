#include "regraft/sparse/kernels/lookup.h"

#include <algorithm>
#include <cstdint>
#include <optional>
#include <variant>

// clang-format off: Highway compiles this file once per target, and needs this order.
#include "regraft/third_party/highway/simd_targets.h"
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "sparse/kernels/lookup.cc"
#include "hwy/foreach_target.h"  // IWYU pragma: keep
#include "hwy/highway.h"
#include "sparse/kernels/feature_kernels-inl.h"
// clang-format on

HWY_BEFORE_NAMESPACE();
namespace regraft::HWY_NAMESPACE {
namespace {

template <class Kernel, typename Id>
HWY_INLINE const Id* RunFeature(const BagRange<Id>& bags) {
  using enum RowFormat;
  const RowEncoding& encoding = bags.feature.table->encoding;
  switch (encoding.format) {
    case kFp32:
      return Kernel::template Run<RowReader<kFp32>>(bags);
    case kFp16:
      return Kernel::template Run<RowReader<kFp16>>(bags);
    case kBf16:
      return Kernel::template Run<RowReader<kBf16>>(bags);
    case kInt8:
      if (!encoding.has_fp32_scale()) return Kernel::template Run<RowReader<kInt8>>(bags);
      return Kernel::template Run<RowReader<kInt8, /*kFp32Scale=*/true>>(bags);
    case kInt4:
      return Kernel::template Run<RowReader<kInt4>>(bags);
    case kInt2:
      return Kernel::template Run<RowReader<kInt2>>(bags);
  }
  HWY_UNREACHABLE;
}

template <class Kernel, typename Id>
std::optional<BadId> RunFeatures(const LookupRequest& request, const Id* ids, int64_t begin,
                                 int64_t end) {
  HeadPrefetcher<Id> prefetcher(request.features, ids, begin, end);
  for (const FeatureLookup& feature : request.features) {
    prefetcher.Reach(feature);
    if (begin >= feature.num_bags) continue;
    const BagRange<Id> bags{.request = request,
                            .feature = feature,
                            .ids = ids,
                            .begin = begin,
                            .end = std::min(end, feature.num_bags),
                            .prefetch_end = feature.first_id(end) - kPrefetchDistance};
    if (const Id* failed = RunFeature<Kernel>(bags); HWY_UNLIKELY(failed != nullptr)) {
      return BadId{.feature = &feature - request.features.data(),
                   .bag = feature.BagOf(failed - ids),
                   .id = *failed};
    }
  }
  return std::nullopt;
}

template <class Kernel>
std::optional<BadId> Run(const LookupRequest& request, int64_t begin, int64_t end) {
  if (const auto* ids = std::get_if<const int32_t*>(&request.ids)) {
    return RunFeatures<Kernel>(request, *ids, begin, end);
  }
  return RunFeatures<Kernel>(request, std::get<const int64_t*>(request.ids), begin, end);
}

std::optional<BadId> PoolBags(const LookupRequest& request, int64_t begin, int64_t end) {
  return Run<PoolKernel>(request, begin, end);
}

std::optional<BadId> GatherRows(const LookupRequest& request, int64_t begin, int64_t end) {
  return Run<GatherKernel>(request, begin, end);
}

}  // namespace
}  // namespace regraft::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace regraft {

HWY_EXPORT(PoolBags);
HWY_EXPORT(GatherRows);

std::optional<BadId> PoolBags(const LookupRequest& request, int64_t begin, int64_t end) {
  return HWY_DYNAMIC_DISPATCH(PoolBags)(request, begin, end);
}

std::optional<BadId> GatherRows(const LookupRequest& request, int64_t begin, int64_t end) {
  return HWY_DYNAMIC_DISPATCH(GatherRows)(request, begin, end);
}

}  // namespace regraft
#endif  // HWY_ONCE
