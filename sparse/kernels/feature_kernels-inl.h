// The loops over one feature's ids. They are kept short on purpose: the fewer instructions an id
// takes, the more cache and TLB misses the processor overlaps.

// Compiled once per SIMD target, hence the guard that toggles.
#if defined(REGRAFT_SPARSE_KERNELS_FEATURE_KERNELS_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef REGRAFT_SPARSE_KERNELS_FEATURE_KERNELS_INL_H_
#undef REGRAFT_SPARSE_KERNELS_FEATURE_KERNELS_INL_H_
#else
#define REGRAFT_SPARSE_KERNELS_FEATURE_KERNELS_INL_H_
#endif

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <utility>

#include "hwy/highway.h"
#include "regraft/sparse/kernels/lookup_request.h"
#include "sparse/kernels/row_prefetcher.h"
#include "sparse/kernels/row_reader-inl.h"

HWY_BEFORE_NAMESPACE();
namespace regraft::HWY_NAMESPACE {

// Bags [begin, end) of one feature, which has them all.
template <typename Id>
struct BagRange {
  const LookupRequest& request;
  const FeatureLookup& feature;
  const Id* ids;
  int64_t begin;
  int64_t end;
  // Each id before this position prefetches the row of the one kPrefetchDistance further on.
  int64_t prefetch_end;
};

// What becomes of an id that is not a row of its table.
enum class Miss { kReadRowZero, kZeros, kSkip, kFail };

template <typename Id>
HWY_INLINE Miss Classify(const BagRange<Id>& bags, int64_t id) {
  if (bags.request.IsPruned(*bags.feature.table, id)) return Miss::kZeros;
  if (bags.request.bad_ids == BadIdPolicy::kSkip) return Miss::kSkip;
  const bool reads = bags.request.bad_ids == BadIdPolicy::kRowZero && bags.feature.table->rows > 0;
  return reads ? Miss::kReadRowZero : Miss::kFail;
}

// Called once for many ids, since threads share the counter and a padding id may be a bad one.
HWY_INLINE void NoteForgiven(const TableView& table, int64_t count) {
  if (HWY_UNLIKELY(count > 0) && table.forgiven_ids) *table.forgiven_ids += count;
}

template <bool kPartial, class D>
HWY_INLINE void Store(hn::Vec<D> v, D d, float* out, size_t count) {
  if constexpr (kPartial) {
    hn::StoreN(v, d, out, count);
  } else {
    hn::StoreU(v, d, out);
  }
}

// A weighted sum of rows, over a panel of columns narrow enough to stay in registers: kVectors
// whole vectors or, with kPartial, the `count` columns that are left after the last whole one.
template <class Reader, size_t kVectors, bool kPartial>
class PanelSum {
 public:
  HWY_INLINE PanelSum() {
    HWY_UNROLL(8)
    for (size_t v = 0; v < kVectors; ++v) sums_[v] = hn::Zero(D());
  }

  HWY_INLINE void Add(const Reader& reader, int64_t row, float weight, size_t count) {
    if constexpr (Reader::kQuantized) {
      const ScaleBias affine = reader.LoadScaleBias(row);
      bias_sum_ += weight * affine.bias;
      weight *= affine.scale;
    }
    HWY_UNROLL(8)
    for (size_t v = 0; v < kVectors; ++v) {
      const auto elements = reader.template Load<kPartial>(row, v, count);
      sums_[v] = hn::MulAdd(elements, hn::Set(D(), weight), sums_[v]);
    }
  }

  HWY_INLINE void Write(int64_t divisor, float* out, size_t count) {
    if constexpr (Reader::kQuantized) {
      HWY_UNROLL(8)
      for (size_t v = 0; v < kVectors; ++v) sums_[v] = hn::Add(sums_[v], hn::Set(D(), bias_sum_));
    }
    if (divisor > 1) {
      const auto length = hn::Set(D(), static_cast<float>(divisor));
      HWY_UNROLL(8)
      for (size_t v = 0; v < kVectors; ++v) sums_[v] = hn::Div(sums_[v], length);
    }
    HWY_UNROLL(8)
    for (size_t v = 0; v < kVectors; ++v) {
      Store<kPartial>(sums_[v], D(), out + v * Reader::kLanes, count);
    }
  }

 private:
  using D = typename Reader::D;

  hn::Vec<D> sums_[kVectors];
  float bias_sum_ = 0;  // The same for every column, so it is added once.
};

// Pools the panel from `column` of every bag. Returns the id that failed, or null.
template <class Reader, size_t kVectors, bool kPartial = false, typename Id>
HWY_NOINLINE const Id* PoolPanel(const BagRange<Id>& bags, size_t column) {
  const FeatureLookup& feature = bags.feature;
  const Reader reader(*feature.table, column);
  const RowPrefetcher prefetcher(*feature.table);
  // Copied, since the compiler must assume that a vector store can change anything.
  const Id* ids = bags.ids;
  const float* weights = bags.request.weights;
  const uint64_t rows = feature.table->rows;
  const size_t count = feature.table->encoding.dim - column;
  const int64_t prefetch_end = column == 0 ? bags.prefetch_end : 0;

  float* out = feature.out + bags.begin * feature.out_stride + column;
  int64_t forgiven = 0;
  int64_t i = feature.offsets[bags.begin];
  for (int64_t bag = bags.begin; bag < bags.end; ++bag, out += feature.out_stride) {
    const int64_t bag_end = feature.offsets[bag + 1];
    int64_t length = bag_end - i;
    PanelSum<Reader, kVectors, kPartial> sum;
    for (; i < bag_end; ++i) {
      if (i < prefetch_end) {
        prefetcher.Prefetch<kVectors * Reader::kVectorBytes>(ids[i + kPrefetchDistance]);
      }
      int64_t row = ids[i];
      if (HWY_UNLIKELY(static_cast<uint64_t>(row) >= rows)) {
        const Miss miss = Classify(bags, row);
        if (miss == Miss::kFail) return ids + i;
        if (miss == Miss::kSkip) --length;
        forgiven += miss != Miss::kZeros;
        if (miss != Miss::kReadRowZero) continue;
        row = 0;
      }
      sum.Add(reader, row, weights != nullptr ? weights[i] : 1.0f, count);
    }
    sum.Write(feature.pooling == Pooling::kMean ? length : 1, out, count);
  }
  if (column == 0) NoteForgiven(*feature.table, forgiven);
  return nullptr;
}

// Covers the columns with as few panels as will do.
template <class Reader, typename Id>
HWY_INLINE const Id* PoolPanels(const BagRange<Id>& bags) {
  const size_t dim = bags.feature.table->encoding.dim;
  size_t column = 0;
  const auto take = [&](size_t vectors) {
    return std::exchange(column, column + vectors * Reader::kLanes);
  };
  const Id* failed = nullptr;
  while (column < dim && failed == nullptr) {
    const size_t vectors = (dim - column) / Reader::kLanes;
    failed = vectors >= 8   ? PoolPanel<Reader, 8>(bags, take(8))
             : vectors >= 4 ? PoolPanel<Reader, 4>(bags, take(4))
             : vectors >= 2 ? PoolPanel<Reader, 2>(bags, take(2))
             : vectors == 1 ? PoolPanel<Reader, 1>(bags, take(1))
                            : PoolPanel<Reader, 1, /*kPartial=*/true>(bags, take(1));
  }
  return failed;
}

struct PoolKernel {
  // Returns the id that failed, or null.
  template <class Reader, typename Id>
  static HWY_INLINE const Id* Run(const BagRange<Id>& bags) {
    // Where there are several panels, the first waits for memory. They take turns on a few bags at
    // a time, so that the others find the rows still cached.
    constexpr int64_t kTileBags = 16;
    const size_t dim = bags.feature.table->encoding.dim;
    const bool one_panel = dim <= 8 * Reader::kLanes && (dim & (dim - 1)) == 0;
    BagRange<Id> tile = bags;
    for (; tile.begin < bags.end; tile.begin = tile.end) {
      tile.end = one_panel ? bags.end : std::min(tile.begin + kTileBags, bags.end);
      if (const Id* failed = PoolPanels<Reader>(tile)) return failed;
    }
    return nullptr;
  }
};

struct GatherKernel {
  // Returns the id that failed, or null.
  template <class Reader, typename Id>
  static HWY_NOINLINE const Id* Run(const BagRange<Id>& bags) {
    const FeatureLookup feature = bags.feature;
    const Reader reader(*feature.table, /*column=*/0);
    const RowPrefetcher prefetcher(*feature.table);
    const uint64_t rows = feature.table->rows;
    const size_t dim = feature.table->encoding.dim;
    const int64_t begin = feature.offsets[bags.begin];
    const int64_t end = feature.offsets[bags.end];

    float* out = feature.out + (begin - feature.offsets[0]) * feature.out_stride;
    int64_t forgiven = 0;
    for (int64_t i = begin; i < end; ++i, out += feature.out_stride) {
      if (i < bags.prefetch_end) prefetcher.Prefetch(bags.ids[i + kPrefetchDistance]);
      int64_t row = bags.ids[i];
      if (HWY_UNLIKELY(static_cast<uint64_t>(row) >= rows)) {
        const Miss miss = Classify(bags, row);
        if (miss == Miss::kFail) return bags.ids + i;
        forgiven += miss != Miss::kZeros;
        if (miss != Miss::kReadRowZero) {
          std::fill_n(out, dim, 0.0f);
          continue;
        }
        row = 0;
      }
      CopyRow(reader, row, dim, out);
    }
    NoteForgiven(*feature.table, forgiven);
    return nullptr;
  }

 private:
  template <class Reader>
  static HWY_INLINE void CopyRow(const Reader& reader, int64_t row, size_t dim, float* out) {
    ScaleBias affine{};
    if constexpr (Reader::kQuantized) affine = reader.LoadScaleBias(row);
    const size_t whole = dim / Reader::kLanes;
    const size_t rest = dim % Reader::kLanes;
    for (size_t v = 0; v < whole; ++v) CopyVector<false>(reader, row, affine, v, rest, out);
    if (rest > 0) CopyVector<true>(reader, row, affine, whole, rest, out);
  }

  template <bool kPartial, class Reader>
  static HWY_INLINE void CopyVector(const Reader& reader, int64_t row, ScaleBias affine,
                                    size_t vector, size_t count, float* out) {
    const typename Reader::D d;
    auto elements = reader.template Load<kPartial>(row, vector, count);
    if constexpr (Reader::kQuantized) {
      elements = hn::MulAdd(elements, hn::Set(d, affine.scale), hn::Set(d, affine.bias));
    }
    Store<kPartial>(elements, d, out + vector * Reader::kLanes, count);
  }
};

}  // namespace regraft::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif  // REGRAFT_SPARSE_KERNELS_FEATURE_KERNELS_INL_H_
