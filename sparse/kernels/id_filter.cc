#include "regraft/sparse/kernels/id_filter.h"

// clang-format off: Highway compiles this file once per target, and needs this order.
#include "regraft/third_party/highway/simd_targets.h"
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "sparse/kernels/id_filter.cc"
#include "hwy/foreach_target.h"  // IWYU pragma: keep
#include "hwy/highway.h"
// clang-format on

HWY_BEFORE_NAMESPACE();
namespace regraft::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

// No branch depends on the filter, so that its cache misses overlap.
int64_t LocateRows(const TableView& table, int64_t first, IdFilter filter, absl::Span<int64_t> ids,
                   int64_t* left) {
  const uint64_t rows = table.rows;
  const uint64_t stride = table.row_stride;
  int64_t count = 0;
  size_t i = 0;
#if HWY_TARGET <= HWY_AVX2
  const hn::ScalableTag<uint64_t> d;
  const hn::RebindToSigned<decltype(d)> di;
  // The instruction reads each word whole, as a relaxed load would.
  const auto* words = reinterpret_cast<const uint64_t*>(filter.words);
  for (; i + hn::Lanes(d) <= ids.size(); i += hn::Lanes(d)) {
    const auto id = hn::BitCast(d, hn::LoadU(di, &ids[i]));
    const auto hash = hn::Mul(id, hn::Set(d, IdFilter::kMultiplier));
    const auto word =
        hn::GatherIndex(d, words, hn::BitCast(di, hn::ShiftRightSame(hash, filter.shift)));
    auto found = hn::Set(d, 1);
    for (const int start : IdFilter::kBitShifts)
      found =
          hn::And(found, hn::Shr(word, hn::And(hn::ShiftRightSame(hash, start), hn::Set(d, 63))));
    const auto is_left = hn::Or(hn::Ne(found, hn::Zero(d)), hn::Ge(id, hn::Set(d, rows)));
    const auto address = hn::MulAdd(id, hn::Set(d, stride), hn::Set(d, first));
    hn::StoreU(hn::BitCast(di, hn::IfThenElse(is_left, id, address)), di, &ids[i]);
    hn::StoreU(hn::Compress(hn::Iota(di, i), hn::RebindMask(di, is_left)), di, left + count);
    count += hn::CountTrue(d, is_left);
  }
#endif
  for (; i < ids.size(); ++i) {
    const uint64_t id = ids[i];
    const bool is_left = filter.MayHave(ids[i]) || id >= rows;
    ids[i] = is_left ? id : first + id * stride;
    left[count] = i;
    count += is_left;
  }
  return count;
}

}  // namespace
}  // namespace regraft::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace regraft {

HWY_EXPORT(LocateRows);

int64_t LocateRows(const TableView& table, int64_t first, IdFilter filter, absl::Span<int64_t> ids,
                   int64_t* left) {
  return HWY_DYNAMIC_DISPATCH(LocateRows)(table, first, filter, ids, left);
}

}  // namespace regraft
#endif  // HWY_ONCE
