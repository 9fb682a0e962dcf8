#include "regraft/graph/kernels/pairwise_dots.h"

#include <algorithm>
#include <map>

#include "absl/container/fixed_array.h"

// clang-format off: Highway compiles this file once per target, and needs this order.
#include "regraft/third_party/highway/simd_targets.h"
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "graph/kernels/pairwise_dots.cc"
#include "hwy/foreach_target.h"  // IWYU pragma: keep
#include "hwy/highway.h"
// clang-format on

HWY_BEFORE_NAMESPACE();
namespace regraft::kernels::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

constexpr int kRows = PairwiseDots::kTileRows;
constexpr int kColumns = PairwiseDots::kTileColumns;
using D = hn::ScalableTag<float>;
using V = hn::Vec<D>;

// Adds up the 128-bit blocks of `v`.
template <class Tag>
HWY_INLINE void StoreSumOfBlocks(Tag d, hn::Vec<Tag> v, float* out) {
  if constexpr (hn::MaxLanes(Tag()) == 4) {
    hn::StoreU(v, d, out);
  } else {
    const hn::Half<Tag> half;
    StoreSumOfBlocks(half, hn::Add(hn::LowerHalf(half, v), hn::UpperHalf(half, v)), out);
  }
}

// The sum of the lanes of each of four vectors, in half the instructions of four reductions.
HWY_INLINE void StoreSums(const V* v, float* out) {
  const D d;
  const auto zip_and_add = [&](V a, V b) HWY_ATTR {
    return hn::Add(hn::InterleaveLower(d, a, b), hn::InterleaveUpper(d, a, b));
  };
  StoreSumOfBlocks(d, zip_and_add(zip_and_add(v[0], v[2]), zip_and_add(v[1], v[3])), out);
}

HWY_INLINE void MultiplyTile(const float* const* rows, const float* const* columns, size_t dim,
                             float* out) {
  const D d;
  V sums[kRows * kColumns];
  HWY_UNROLL(12)
  for (V& sum : sums) sum = hn::Zero(d);
  const auto add = [&](auto load) HWY_ATTR {
    HWY_UNROLL(12)
    for (int i = 0; i < kRows * kColumns; ++i) {
      V& sum = sums[i % kRows * kColumns + i / kRows];
      sum = hn::MulAdd(load(rows[i % kRows]), load(columns[i / kRows]), sum);
    }
  };
  size_t k = 0;
  for (; k + hn::Lanes(d) <= dim; k += hn::Lanes(d)) {
    add([&](const float* vector) HWY_ATTR { return hn::LoadU(d, vector + k); });
  }
  if (k < dim) add([&](const float* vector) HWY_ATTR { return hn::LoadN(d, vector + k, dim - k); });
  HWY_UNROLL(3)
  for (int row = 0; row < kRows; ++row) StoreSums(sums + row * kColumns, out + row * kColumns);
}

}  // namespace

void MultiplyTiles(absl::Span<const PairwiseDots::Tile> tiles, const float* const* vectors,
                   size_t dim, float* out) {
  for (const auto& [row, column] : tiles) {
    MultiplyTile(vectors + row, vectors + column, dim, out);
    out += kRows * kColumns;
  }
}

}  // namespace regraft::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace regraft::kernels {

HWY_EXPORT(MultiplyTiles);

PairwiseDots::PairwiseDots(absl::Span<const std::pair<int32_t, int32_t>> pairs) {
  std::map<std::pair<int32_t, int32_t>, int32_t> tile_at;
  for (const auto& [a, b] : pairs) {
    const auto [row, column] = std::minmax(a, b);
    const Tile tile{row - row % kTileRows, column - column % kTileColumns};
    const auto [entry, is_new] =
        tile_at.try_emplace({tile.first_row, tile.first_column}, tiles_.size());
    if (is_new) tiles_.push_back(tile);
    places_.push_back((entry->second * kTileRows + row % kTileRows) * kTileColumns +
                      column % kTileColumns);
  }
}

void PairwiseDots::Apply(absl::Span<const Vector> vectors, int64_t dim, int64_t begin, int64_t end,
                         float* out, int64_t out_stride) const {
  if (places_.empty()) return;
  absl::FixedArray<const float*, 128> pointers(vectors.size() + kTileColumns);
  absl::FixedArray<float, 2048> products(tiles_.size() * kTileRows * kTileColumns);
  const auto multiply = HWY_DYNAMIC_POINTER(MultiplyTiles);
  for (int64_t sample = begin; sample < end; ++sample) {
    // A tile that hangs over the edge reads the last vector again.
    for (size_t i = 0; i < pointers.size(); ++i) {
      const Vector& vector = vectors[std::min(i, vectors.size() - 1)];
      pointers[i] = vector.data + sample * vector.sample_stride;
    }
    multiply(tiles_, pointers.data(), dim, products.data());
    std::ranges::transform(places_, out + sample * out_stride,
                           [&](int32_t at) { return products[at]; });
  }
}

}  // namespace regraft::kernels
#endif  // HWY_ONCE
