#include "regraft/graph/kernels/product.h"

#include <algorithm>
#include <utility>

#include "regraft/graph/kernels/narrow_product.h"

// clang-format off: Highway compiles this file once per target, and needs this order.
#include "regraft/third_party/highway/simd_targets.h"
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "graph/kernels/product.cc"
#include "hwy/foreach_target.h"  // IWYU pragma: keep
#include "hwy/highway.h"
// clang-format on

HWY_BEFORE_NAMESPACE();
namespace regraft::kernels::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

constexpr int kPanelWidth = PackedLinear::kPanelWidth;
using D = hn::CappedTag<float, kPanelWidth>;
constexpr int kLanes = hn::MaxLanes(D());
constexpr int kPanelVectors = kPanelWidth / kLanes;

// A tile of sums stays in registers, and leaves a quarter of them for the operands.
constexpr int kMaxSums = HWY_REGISTERS * 3 / 4;
constexpr int kMaxTileRows = std::clamp(kMaxSums / kPanelVectors, 1, 6);

// Fewer rows take more panels at once, so that as many sums hide the latency of each.
constexpr int PanelsFor(int rows) {
  return std::clamp(kMaxSums / (rows * kPanelVectors), 1, rows == 1 ? 8 : 4);
}

// So few rows only wait for the weights, and ask for each panel's this many lines ahead.
constexpr int kMaxStreamingRows = 3;
constexpr int64_t kLinesAhead = 64;
// A smaller layer is likely to be cached, and then the asking only slows it down.
constexpr int64_t kMinStreamedWeights = 1 << 20;

// This many lines of a few panels stay in the cache while every tile of rows uses them.
constexpr int64_t kMaxDepth = 512;

// What a run of inputs adds to some columns of all rows.
struct Block {
  Matrix<const float> in;
  int64_t rows;
  int64_t depth;
  const float* lines;  // The right operand's first line of its first panel.
  int64_t line_stride;
  int64_t panel_stride;
  const float* bias;  // In panels too. Null starts from zero.
  float* out;
  int64_t out_stride;
  int64_t columns;
  bool adds_to_out;
  bool relu;
  // Packed weights come from memory, so the tiles share the job of asking for the next ones.
  const float* next_lines = nullptr;
  bool is_streamed = false;
};

// Lines that a tile asks the memory for while it works.
struct Ahead {
  const char* address;
  int64_t step;  // For each line that it reads.
};

// The last panel of a kPartial tile has only the columns that are left.
template <int kRows, int kPanels, bool kPartial>
HWY_NOINLINE void AddTile(const Block& block, int64_t row, int64_t panel, Ahead ahead) {
  constexpr int kVectors = kPanels * kPanelVectors;
  const D d;
  const int64_t left = block.columns - panel * kPanelWidth;
  const auto is_cut = [](int v) { return kPartial && v >= kVectors - kPanelVectors; };
  const auto lanes = [&](int v) { return std::clamp<int64_t>(left - v * kLanes, 0, kLanes); };
  const auto load = [&](const float* at, int v) HWY_ATTR {
    return is_cut(v) ? hn::LoadN(d, at, lanes(v)) : hn::LoadU(d, at);
  };
  const int64_t panel_stride = block.panel_stride;
  const auto place = [&](int v) {
    return v / kPanelVectors * panel_stride + v % kPanelVectors * kLanes;
  };
  const int64_t out_stride = block.out_stride;
  float* out = block.out + row * out_stride + panel * kPanelWidth;

  hn::Vec<D> sums[kRows * kVectors];
  HWY_UNROLL(24)
  for (int i = 0; i < kRows * kVectors; ++i) {
    if (i % kPanelVectors == 0)
      __builtin_prefetch(out + i / kVectors * out_stride + i % kVectors * kLanes, 1);
    sums[i] = block.bias ? hn::Load(d, block.bias + panel * panel_stride + place(i % kVectors))
                         : hn::Zero(d);
  }

  const auto [first_in, in_stride, in_step] = block.in;
  const int64_t line_stride = block.line_stride;
  const float* in = first_in + row * in_stride;
  const float* line = block.lines + panel * panel_stride;
  const int64_t lead = std::min(kLinesAhead, block.depth);
  HWY_UNROLL(2)
  for (int64_t k = block.depth; k > 0; --k, in += in_step, line += line_stride) {
    if constexpr (kRows == kMaxTileRows) {
      __builtin_prefetch(std::exchange(ahead.address, ahead.address + ahead.step), 0, 2);
    } else if (kRows <= kMaxStreamingRows && ahead.address) {
      const float* soon =
          k > lead ? line + lead * kPanelWidth
                   : reinterpret_cast<const float*>(ahead.address) + (lead - k) * kPanelWidth;
      HWY_UNROLL(8)
      for (int p = 0; p < kPanels; ++p) __builtin_prefetch(soon + p * panel_stride);
    }
    hn::Vec<D> weights[kVectors];
    HWY_UNROLL(16)
    for (int v = 0; v < kVectors; ++v) weights[v] = load(line + place(v), v);
    HWY_UNROLL(24)
    for (int i = 0; i < kRows * kVectors; ++i) {
      sums[i] =
          hn::MulAdd(hn::Set(d, in[i / kVectors * in_stride]), weights[i % kVectors], sums[i]);
    }
  }

  const bool adds_to_out = block.adds_to_out;
  const bool relu = block.relu;
  HWY_UNROLL(24)
  for (int i = 0; i < kRows * kVectors; ++i) {
    const int v = i % kVectors;
    float* at = out + i / kVectors * out_stride + v * kLanes;
    if (adds_to_out) sums[i] = hn::Add(sums[i], load(at, v));
    // Not Max, which may drop a NaN.
    if (relu) sums[i] = hn::IfThenZeroElse(hn::Lt(sums[i], hn::Zero(d)), sums[i]);
    if (is_cut(v)) {
      hn::StoreN(sums[i], d, at, lanes(v));
    } else {
      hn::StoreU(sums[i], d, at);
    }
  }
}

// Covers the rows from `row` with one tile.
template <int kRows, int kPanels, bool kPartial>
HWY_INLINE void AddLastRows(const Block& block, int64_t row, int64_t panel) {
  if constexpr (kRows > 0) {
    if (block.rows - row < kRows)
      return AddLastRows<kRows - 1, kPanels, kPartial>(block, row, panel);
    AddTile<kRows, kPanels, kPartial>(block, row, panel, {});
  }
}

// Takes all rows through kPanels panels, in tiles of kRows.
template <int kRows, int kPanels, bool kPartial>
HWY_NOINLINE void AddPanels(const Block& block, int64_t panel) {
  const int64_t after = panel + kPanels;
  const float* next = after * kPanelWidth < block.columns ? block.lines + after * block.panel_stride
                                                          : block.next_lines;
  if constexpr (kRows < kMaxTileRows) {
    return AddTile<kRows, kPanels, kPartial>(
        block, 0, panel, {block.is_streamed ? reinterpret_cast<const char*>(next) : nullptr});
  }
  // Two rows would leave a tile too few sums to keep busy, so they share the last eight.
  const int64_t rest = block.rows % kRows;
  const bool shares = kRows == 6 && block.rows > kRows && (rest == 1 || rest == 2);
  const int64_t tiles = block.rows / kRows - shares;
  const int64_t sharers = std::max<int64_t>(1, tiles / kPanels);
  const int64_t step = block.next_lines ? kPanelWidth * sizeof(float) / sharers : 0;
  int64_t row = 0;
  for (int64_t tile = 0; tile < tiles; ++tile, row += kRows) {
    const float* lines = step ? next + tile % kPanels * block.panel_stride : block.lines;
    const Ahead ahead{reinterpret_cast<const char*>(lines) + tile / kPanels * step * block.depth,
                      step};
    AddTile<kRows, kPanels, kPartial>(block, row, panel, ahead);
  }
  if constexpr (kRows == 6) {
    if (shares) AddTile<4, kPanels, kPartial>(block, std::exchange(row, row + 4), panel, {});
  }
  AddLastRows<kRows - 1, kPanels, kPartial>(block, row, panel);
}

// Covers the columns from `panel` with the widest tiles that fit.
template <int kRows, int kPanels>
HWY_INLINE void AddColumns(const Block& block, int64_t panel) {
  const auto left = [&] { return block.columns - panel * kPanelWidth; };
  for (; left() >= kPanels * kPanelWidth; panel += kPanels) {
    // One panel alone has too few sums as well, so the last five go as three and two.
    if (kPanels == 4 && left() > 4 * kPanelWidth && left() <= 5 * kPanelWidth) break;
    AddPanels<kRows, kPanels, false>(block, panel);
  }
  if (left() > (kPanels - 1) * kPanelWidth && left() < kPanels * kPanelWidth) {
    AddPanels<kRows, kPanels, true>(block, panel);
  } else if constexpr (kPanels > 1) {
    if (left() > 0) AddColumns<kRows, kPanels - 1>(block, panel);
  }
}

template <int kRows = kMaxTileRows>
HWY_INLINE void AddRows(const Block& block) {
  if constexpr (kRows > 1) {
    if (block.rows < kRows) return AddRows<kRows - 1>(block);
  }
  AddColumns<kRows, PanelsFor(kRows)>(block, 0);
}

HWY_NOINLINE void AddBlock(const Block& block) {
  if (block.rows > 0) AddRows(block);
}

}  // namespace

void ApplyLayer(const PackedLinear& layer, int64_t rows, Matrix<const float> in, Matrix<float> out,
                const Terms& terms) {
  const auto [inputs, outputs, add_to, finishes] = terms;
  const float* bias = layer.panel(outputs.begin / kPanelWidth);
  const int64_t count = inputs.size();
  const int64_t blocks = std::max<int64_t>(1, (count + kMaxDepth - 1) / kMaxDepth);
  const int64_t depth = (count + blocks - 1) / blocks;
  for (int64_t first = inputs.begin; first < inputs.end; first += depth) {
    const int64_t end = std::min(first + depth, inputs.end);
    const bool is_last = end == layer.inputs();
    AddBlock(
        {.in = in,
         .rows = rows,
         .depth = end - first,
         .lines = bias + (1 + first) * kPanelWidth,
         .line_stride = kPanelWidth,
         .panel_stride = layer.panel_size(),
         .bias = first == inputs.begin && add_to == Terms::AddTo::kBias ? bias : nullptr,
         .out = out.data + outputs.begin,
         .out_stride = out.row_stride,
         .columns = outputs.size(),
         .adds_to_out = first > inputs.begin || add_to == Terms::AddTo::kOut,
         .relu = end == inputs.end && finishes && layer.relu(),
         // What follows a layer is mostly the next one.
         .next_lines = is_last ? layer.panel(layer.panel_count()) : bias + (1 + end) * kPanelWidth,
         .is_streamed = layer.inputs() * layer.outputs() >= kMinStreamedWeights});
    in.data += depth * in.column_stride;
  }
}

void Multiply(int64_t rows, int64_t depth, int64_t columns, Matrix<const float> left,
              Matrix<const float> right, Matrix<float> out) {
  AddBlock({.in = left,
            .rows = rows,
            .depth = depth,
            .lines = right.data,
            .line_stride = right.row_stride,
            .panel_stride = kPanelWidth,
            .out = out.data,
            .out_stride = out.row_stride,
            .columns = columns});
}

}  // namespace regraft::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace regraft::kernels {

HWY_EXPORT(ApplyLayer);
HWY_EXPORT(Multiply);

void ApplyLayer(const PackedLinear& layer, int64_t rows, Matrix<const float> in, Matrix<float> out,
                const Terms& terms) {
  if (layer.precision() != Precision::kFloat32)
    return ApplyNarrowLayer(layer, rows, in, out, terms);
  HWY_DYNAMIC_DISPATCH(ApplyLayer)(layer, rows, in, out, terms);
}

void Multiply(int64_t rows, int64_t depth, int64_t columns, Matrix<const float> left,
              Matrix<const float> right, Matrix<float> out) {
  HWY_DYNAMIC_DISPATCH(Multiply)(rows, depth, columns, left, right, out);
}

}  // namespace regraft::kernels
#endif  // HWY_ONCE
