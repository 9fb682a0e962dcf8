#include "regraft/graph/kernels/narrow_product.h"

#include <algorithm>
#include <cfloat>
#include <cmath>

// clang-format off: Highway compiles this file once per target, and needs this order.
#define REGRAFT_NARROW_PRODUCTS
#include "regraft/third_party/highway/simd_targets.h"
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "graph/kernels/narrow_product.cc"
#include "hwy/foreach_target.h"  // IWYU pragma: keep
#include "hwy/highway.h"
// clang-format on

HWY_BEFORE_NAMESPACE();
namespace regraft::kernels::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;
using enum Precision;

constexpr int kPanelWidth = PackedLinear::kPanelWidth;
using D = hn::CappedTag<float, kPanelWidth>;
using D32 = hn::Repartition<int32_t, D>;
using D16 = hn::Repartition<int16_t, D>;
using DU8 = hn::Repartition<uint8_t, D>;
using DI8 = hn::Repartition<int8_t, D>;
using DBF = hn::Repartition<hwy::bfloat16_t, D>;
constexpr int kLanes = hn::MaxLanes(D());
constexpr int kPanelVectors = kPanelWidth / kLanes;

// A tile of sums stays in registers, and leaves a quarter of them for the operands.
constexpr int kMaxSums = HWY_REGISTERS * 3 / 4;
constexpr int kMaxTileRows = std::clamp(kMaxSums / kPanelVectors, 1, 6);
constexpr int kMaxTilePanels = std::clamp(kMaxSums / (kMaxTileRows * kPanelVectors), 1, 4);

// Without VNNI, x86 multiplies bytes in pairs to 16 bits, and widening those costs as much again.
constexpr bool kMultipliesPairs = HWY_TARGET == HWY_AVX2 || HWY_TARGET == HWY_AVX3;

// A *word* is 32 bits: 4 inputs in int8, and 2 in bfloat16.
template <Precision kPrecision>
constexpr int kPerWord = kPrecision == kInt8 ? 4 : 2;

// Some inputs of some rows, converted. They fit the second-level cache with room to spare.
struct NarrowRows {
  static constexpr int64_t kRows = 96;
  static constexpr int64_t kWords = 128;
  static constexpr int64_t kMaxBlock = 256;
  static constexpr int64_t kMinBlock = 64;

  // An int8 entry is `low + step * level`.
  struct Scale {
    float low;
    float step;
  };
  // An odd number of cache lines, so that rows fall into different cache sets.
  struct alignas(64) Row {
    int32_t words[kWords];
    Scale scales[4 * kWords / kMinBlock];
  };

  Row rows[kRows];
};

// `count` is a multiple of four vectors.
HWY_INLINE NarrowRows::Scale ToInt8(const float* in, int64_t count, uint8_t* out) {
  const D d;
  auto low = hn::LoadU(d, in), high = low, poison = hn::Zero(d);
  for (int64_t i = 0; i < count; i += 4 * kLanes) {
    const auto a = hn::LoadU(d, in + i), b = hn::LoadU(d, in + i + kLanes),
               c = hn::LoadU(d, in + i + 2 * kLanes), e = hn::LoadU(d, in + i + 3 * kLanes);
    low = hn::Min(low, hn::Min(hn::Min(a, b), hn::Min(c, e)));
    high = hn::Max(high, hn::Max(hn::Max(a, b), hn::Max(c, e)));
    // Min and Max may drop a NaN.
    poison = hn::Add(poison, hn::Add(hn::Add(a, b), hn::Add(c, e)));
  }
  low = hn::MinOfLanes(d, low);
  const float range = hn::ReduceMax(d, high) - hn::GetLane(low);
  const bool is_finite = range <= FLT_MAX && hn::AllFalse(d, hn::IsNaN(poison));
  constexpr float kMaxLevel = kMultipliesPairs ? PackedLinear::kMaxPairedLevel : UINT8_MAX;
  const auto factor = hn::Set(d, range > kMaxLevel * FLT_MIN ? kMaxLevel / range : 0);
  for (int64_t i = 0; i < count; i += 4 * kLanes) {
    const auto level = [&](int v) HWY_ATTR {
      const auto above = hn::Sub(hn::LoadU(d, in + i + v * kLanes), low);
      return hn::ConvertInRangeTo(D32(), hn::MulAdd(above, factor, hn::Set(d, 0.5f)));
    };
    hn::Store(hn::OrderedDemote2To(DU8(), hn::OrderedDemote2To(D16(), level(0), level(1)),
                                   hn::OrderedDemote2To(D16(), level(2), level(3))),
              DU8(), out + i);
  }
  return {hn::GetLane(low), is_finite ? range * (1 / kMaxLevel) : NAN};
}

HWY_INLINE void ToBFloat16(const float* in, int64_t count, uint8_t* out) {
  for (int64_t i = 0; i < count; i += 2 * kLanes) {
    const auto both =
        hn::OrderedDemote2To(DBF(), hn::LoadU(D(), in + i), hn::LoadU(D(), in + i + kLanes));
    hn::Store(hn::BitCast(DU8(), both), DU8(), out + 2 * i);
  }
}

template <Precision kPrecision>
HWY_NOINLINE void Convert(Matrix<const float> in, int64_t rows, int64_t inputs, int64_t block,
                          NarrowRows& out) {
  float gathered[NarrowRows::kMaxBlock];
  for (int64_t first = 0, index = 0; first < inputs; first += block, ++index) {
    const int64_t count = std::min(block, inputs - first);
    const int64_t padded = (count + 4 * kLanes - 1) / (4 * kLanes) * (4 * kLanes);
    for (int64_t row = 0; row < rows; ++row) {
      const float* from = in.data + row * in.row_stride + first * in.column_stride;
      if (padded != count || in.column_stride != 1) {
        for (int64_t i = 0; i < count; ++i) gathered[i] = from[i * in.column_stride];
        // The padding meets weights of zero, so it must only leave the range as it is.
        std::fill(gathered + count, gathered + padded, kPrecision == kInt8 ? from[0] : 0);
        from = gathered;
      }
      auto* bytes = reinterpret_cast<uint8_t*>(out.rows[row].words + first / kPerWord<kPrecision>);
      if constexpr (kPrecision == kInt8) {
        out.rows[row].scales[index] = ToInt8(from, padded, bytes);
      } else {
        ToBFloat16(from, padded, bytes);
      }
    }
  }
}

// What the converted inputs add to some outputs.
struct Pass {
  const NarrowRows* in;
  int64_t rows;
  int64_t words;  // Of whole groups.
  int64_t block_words;
  const float* panels;
  int64_t panel_size;
  int64_t weights_at;
  int64_t scales_at;
  float* out;
  int64_t out_stride;
  int64_t columns;
  Terms::AddTo add_to;
  bool relu;
};

// Some rows of some panels.
template <int kRows, int kPanels>
struct Tile {
  static constexpr int kVectors = kPanels * kPanelVectors;
  static constexpr int kSums = kRows * kVectors;

  // Vector `v` of the line that starts at `at` in a panel.
  HWY_INLINE hn::Vec<D> Line(int64_t at, int v) const {
    return hn::Load(D(), panels + v / kPanelVectors * panel_size + at + v % kPanelVectors * kLanes);
  }

  // Calls `multiply(i, input, weights)` for each sum, with that word of its row and its outputs.
  template <typename Multiply>
  HWY_INLINE void ForWord(int64_t word, Multiply multiply) const {
    hn::Vec<D> weights[kVectors];
    HWY_UNROLL(4)
    for (int v = 0; v < kVectors; ++v) weights[v] = Line(weights_at + word * kPanelWidth, v);
    HWY_UNROLL(24)
    for (int i = 0; i < kSums; ++i)
      multiply(i, hn::Set(D32(), rows[i / kVectors].words[word]), weights[i % kVectors]);
  }

  // Each tile asks the memory for a quarter of the next panels' weights. The panels take turns.
  HWY_INLINE void Prefetch(int64_t word) const {
    __builtin_prefetch(ahead + (word & (kPanels - 1)) * panel_size + (word & ~3) * kPanelWidth, 0,
                       2);
  }

  const NarrowRows::Row* rows;
  const float* panels;
  int64_t panel_size;
  int64_t weights_at;
  const float* ahead;
};

// Has the vector computed here, into a register of its own. GCC would make all products before any
// sum, or copy each sum to and fro, and run out of registers.
template <typename Vector>
HWY_INLINE Vector Settled(Vector vector) {
#if HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX2
  auto raw = vector.raw;
  asm volatile("" : "+v"(raw));
  return {raw};
#else
  return vector;
#endif
}

// Adds the products of the words from `word` to `end`, which are whole groups.
template <typename Tile>
HWY_INLINE void AddWords(const Tile& tile, int64_t word, int64_t end, hn::Vec<D32>* sums) {
  constexpr int kGroupWords = PackedLinear::kGroup / kPerWord<kInt8>;
  if constexpr (!kMultipliesPairs) {
    do {
      tile.Prefetch(word);
      tile.ForWord(word, [&](int i, auto levels, auto weights) HWY_ATTR {
        sums[i] = Settled(hn::SumOfMulQuadAccumulate(D32(), hn::BitCast(DU8(), levels),
                                                     hn::BitCast(DI8(), weights), sums[i]));
      });
    } while (++word < end);
    return;
  }
  do {
    HWY_UNROLL(4)
    for (int panel = 0; panel < Tile::kVectors / kPanelVectors; ++panel)
      tile.Prefetch(word + panel);
    hn::Vec<D16> pairs[Tile::kSums];
    HWY_UNROLL(4)
    for (int k = 0; k < kGroupWords; ++k) {
      tile.ForWord(word + k, [&](int i, auto levels, auto weights) HWY_ATTR {
        const auto pair = hn::SatWidenMulPairwiseAdd(D16(), hn::BitCast(DU8(), levels),
                                                     hn::BitCast(DI8(), weights));
        pairs[i] = Settled(k == 0 ? pair : hn::Add(pairs[i], pair));
      });
    }
    HWY_UNROLL(24)
    for (int i = 0; i < Tile::kSums; ++i)
      sums[i] = hn::Add(sums[i], hn::WidenMulPairwiseAdd(D32(), pairs[i], hn::Set(D16(), 1)));
  } while ((word += kGroupWords) < end);
}

template <typename Tile>
HWY_INLINE void SumInt8(const Pass& pass, const Tile& tile, hn::Vec<D>* totals) {
  int64_t block = 0, word = 0;
  do {
    const int64_t end = std::min(word + pass.block_words, pass.words);
    hn::Vec<D32> sums[Tile::kSums];
    HWY_UNROLL(24)
    for (int i = 0; i < Tile::kSums; ++i) sums[i] = hn::Zero(D32());
    AddWords(tile, word, end, sums);
    word = end;

    const int64_t at = pass.scales_at + 2 * block * kPanelWidth;
    HWY_UNROLL(24)
    for (int i = 0; i < Tile::kSums; ++i) {
      const auto [low, step] = tile.rows[i / Tile::kVectors].scales[block];
      const auto scale = tile.Line(at, i % Tile::kVectors);
      const auto all_weights = tile.Line(at + kPanelWidth, i % Tile::kVectors);
      totals[i] = hn::MulAdd(hn::Mul(hn::Set(D(), step), scale), hn::ConvertTo(D(), sums[i]),
                             hn::MulAdd(hn::Set(D(), low), all_weights, totals[i]));
    }
    ++block;
  } while (word < pass.words);
}

template <typename Tile>
HWY_INLINE void SumBFloat16(const Pass& pass, const Tile& tile, hn::Vec<D>* totals) {
  for (int64_t word = 0; word < pass.words; ++word) {
    tile.Prefetch(word);
    tile.ForWord(word, [&](int i, auto input, auto line) HWY_ATTR {
      auto odd = hn::Zero(D());
      const auto even = hn::ReorderWidenMulAccumulate(D(), hn::BitCast(DBF(), input),
                                                      hn::BitCast(DBF(), line), totals[i], odd);
      totals[i] = hn::RearrangeToOddPlusEven(even, odd);
    });
  }
}

template <Precision kPrecision, int kRows, int kPanels>
HWY_NOINLINE void AddTile(const Pass& pass, int64_t row, int64_t panel) {
  if constexpr (kRows > 1) {
    if (pass.rows - row < kRows) return AddTile<kPrecision, kRows - 1, kPanels>(pass, row, panel);
  }
  const D d;
  const float* panels = pass.panels + panel * pass.panel_size;
  const Tile<kRows, kPanels> tile{
      pass.in->rows + row, panels, pass.panel_size, pass.weights_at,
      panels + kPanels * pass.panel_size + pass.weights_at + row / kMaxTileRows % 4 * kPanelWidth};
  constexpr int kVectors = kPanels * kPanelVectors;
  const int64_t out_stride = pass.out_stride;
  float* const out = pass.out + row * out_stride + panel * kPanelWidth;
  const auto place = [&](int i) { return out + i / kVectors * out_stride + i % kVectors * kLanes; };
  const int64_t columns = pass.columns - panel * kPanelWidth;
  const auto lanes = [&](int i) {
    return std::clamp<int64_t>(columns - i % kVectors * kLanes, 0, kLanes);
  };
  const bool is_whole = columns >= kPanels * kPanelWidth;

  hn::Vec<D> totals[kRows * kVectors];
  const auto for_each = [&](auto visit) HWY_ATTR {
    HWY_UNROLL(24)
    for (int i = 0; i < kRows * kVectors; ++i) visit(i, totals[i]);
  };
  if (pass.add_to != Terms::AddTo::kOut) {
    const auto is_bias = hn::FirstN(d, pass.add_to == Terms::AddTo::kBias ? kLanes : 0);
    for_each([&](int i, auto& total)
                 HWY_ATTR { total = hn::IfThenElseZero(is_bias, tile.Line(0, i % kVectors)); });
  } else if (is_whole) {
    for_each([&](int i, auto& total) HWY_ATTR { total = hn::LoadU(d, place(i)); });
  } else {
    for_each([&](int i, auto& total) HWY_ATTR { total = hn::LoadN(d, place(i), lanes(i)); });
  }

  if constexpr (kPrecision == kInt8) {
    SumInt8(pass, tile, totals);
  } else {
    SumBFloat16(pass, tile, totals);
  }

  // Not Max, which may drop a NaN.
  const auto floor = hn::Set(d, pass.relu ? 0 : -INFINITY);
  const auto finish = [&](auto total)
                          HWY_ATTR { return hn::IfThenZeroElse(hn::Lt(total, floor), total); };
  if (is_whole) {
    for_each([&](int i, auto total) HWY_ATTR { hn::StoreU(finish(total), d, place(i)); });
  } else {
    for_each([&](int i, auto total) HWY_ATTR { hn::StoreN(finish(total), d, place(i), lanes(i)); });
  }
}

// Covers the outputs from `panel` with the widest tiles that fit.
template <Precision kPrecision, int kPanels = kMaxTilePanels>
HWY_INLINE void AddPanels(const Pass& pass, int64_t panel = 0) {
  for (; (panel + kPanels - 1) * kPanelWidth < pass.columns; panel += kPanels) {
    for (int64_t row = 0; row < pass.rows; row += kMaxTileRows)
      AddTile<kPrecision, kMaxTileRows, kPanels>(pass, row, panel);
  }
  if constexpr (kPanels > 1) AddPanels<kPrecision, kPanels / 2>(pass, panel);
}

template <Precision kPrecision>
void Apply(const PackedLinear& layer, int64_t rows, Matrix<const float> in, Matrix<float> out,
           const Terms& terms) {
  constexpr int64_t kDepth = NarrowRows::kWords * kPerWord<kPrecision>;
  constexpr int64_t kGroup = PackedLinear::kGroup;
  const int64_t block = kPrecision == kInt8 ? layer.block_size() : kDepth;
  const int64_t turns = (rows + NarrowRows::kRows - 1) / NarrowRows::kRows;
  const int64_t rows_at_once = ((rows + turns - 1) / turns + 5) / 6 * 6;
  NarrowRows converted;
  for (int64_t first = terms.inputs.begin; first < terms.inputs.end; first += kDepth) {
    const int64_t depth = std::min(kDepth, terms.inputs.end - first);
    for (int64_t row = 0; row < rows; row += rows_at_once) {
      const int64_t count = std::min(rows_at_once, rows - row);
      Convert<kPrecision>({in.data + row * in.row_stride, in.row_stride, in.column_stride}, count,
                          depth, block, converted);
      AddPanels<kPrecision>(
          {.in = &converted,
           .rows = count,
           .words = (depth + kGroup - 1) / kGroup * kGroup / kPerWord<kPrecision>,
           .block_words = block / kPerWord<kPrecision>,
           .panels = layer.panel(terms.outputs.begin / kPanelWidth),
           .panel_size = layer.panel_size(),
           .weights_at = layer.WeightsAt(first),
           .scales_at = layer.ScaleAt(first),
           .out = out.data + row * out.row_stride + terms.outputs.begin,
           .out_stride = out.row_stride,
           .columns = terms.outputs.size(),
           .add_to = first == terms.inputs.begin ? terms.add_to : Terms::AddTo::kOut,
           .relu = layer.relu() && terms.is_last && first + depth == terms.inputs.end});
    }
    in.data += depth * in.column_stride;
  }
}

}  // namespace

bool HasBFloat16() { return HWY_NATIVE_DOT_BF16; }

void ApplyNarrowLayer(const PackedLinear& layer, int64_t rows, Matrix<const float> in,
                      Matrix<float> out, const Terms& terms) {
  if (rows == 0) return;
  (layer.precision() == kInt8 ? Apply<kInt8> : Apply<kBFloat16>)(layer, rows, in, out, terms);
}

}  // namespace regraft::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace regraft::kernels {

HWY_EXPORT(HasBFloat16);
HWY_EXPORT(ApplyNarrowLayer);

bool HasBFloat16() { return HWY_DYNAMIC_DISPATCH(HasBFloat16)(); }

void ApplyNarrowLayer(const PackedLinear& layer, int64_t rows, Matrix<const float> in,
                      Matrix<float> out, const Terms& terms) {
  HWY_DYNAMIC_DISPATCH(ApplyNarrowLayer)(layer, rows, in, out, terms);
}

}  // namespace regraft::kernels
#endif  // HWY_ONCE
