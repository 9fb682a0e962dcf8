#include "regraft/graph/kernels/linear.h"

#include <algorithm>
#include <utility>

// clang-format off: Highway compiles this file once per target, and needs this order.
#include "regraft/third_party/highway/simd_targets.h"
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "graph/kernels/linear.cc"
#include "hwy/foreach_target.h"  // IWYU pragma: keep
#include "hwy/aligned_allocator.h"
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
constexpr int PanelsFor(int rows) { return std::clamp(kMaxSums / (rows * kPanelVectors), 1, 4); }

// This many lines of a panel stay in the first-level cache while every tile of rows uses them.
constexpr int64_t kMaxDepth = 256;

// What a run of a layer's inputs adds to its outputs.
struct Block {
  const PackedLinear& layer;
  int64_t first_input;
  Columns in;
  float* out;
  int64_t out_stride;
};

template <int kRows, int kPanels>
HWY_NOINLINE void AddTile(const Block& block, int64_t row, int64_t panel) {
  constexpr int kVectors = kPanels * kPanelVectors;
  const D d;
  const int64_t panel_size = block.layer.panel_size();
  const auto load = [&](const float* line, int v) HWY_ATTR {
    return hn::Load(d, line + v / kPanelVectors * panel_size + v % kPanelVectors * kLanes);
  };
  const float* bias = block.layer.panel(panel);
  const int64_t in_stride = block.in.row_stride;
  const int64_t out_stride = block.out_stride;
  float* out = block.out + row * out_stride + panel * kPanelWidth;

  hn::Vec<D> sums[kRows * kVectors];
  HWY_UNROLL(24)
  for (int i = 0; i < kRows * kVectors; ++i) {
    sums[i] = block.first_input == 0
                  ? load(bias, i % kVectors)
                  : hn::Load(d, out + i / kVectors * out_stride + i % kVectors * kLanes);
  }

  const float* in = block.in.data + row * in_stride;
  const float* line = bias + (1 + block.first_input) * kPanelWidth;
  HWY_UNROLL(4)
  for (const float* end = in + block.in.width; in != end; ++in, line += kPanelWidth) {
    HWY_UNROLL(24)
    for (int i = 0; i < kRows * kVectors; ++i) {
      const auto input = hn::Set(d, in[i / kVectors * in_stride]);
      sums[i] = hn::MulAdd(input, load(line, i % kVectors), sums[i]);
    }
  }

  const bool clamps =
      block.layer.relu() && block.first_input + block.in.width == block.layer.inputs();
  HWY_UNROLL(24)
  for (int i = 0; i < kRows * kVectors; ++i) {
    // Not Max, which may drop a NaN.
    if (clamps) sums[i] = hn::IfThenZeroElse(hn::Lt(sums[i], hn::Zero(d)), sums[i]);
    hn::Store(sums[i], d, out + i / kVectors * out_stride + i % kVectors * kLanes);
  }
}

// Covers rows [row, end) with the tallest tiles that fit.
template <int kRows, int kPanels>
HWY_INLINE void AddRows(const Block& block, int64_t row, int64_t end, int64_t panel) {
  for (; row + kRows <= end; row += kRows) AddTile<kRows, kPanels>(block, row, panel);
  if constexpr (kRows > 1) {
    if (row < end) AddRows<kRows - 1, kPanels>(block, row, end, panel);
  }
}

// Fewer rows take more panels at once, so that as many sums hide the latency of each.
template <int kRows = kMaxTileRows>
HWY_INLINE void AddBlock(const Block& block, int64_t rows) {
  if constexpr (kRows > 1) {
    if (rows < kRows) return AddBlock<kRows - 1>(block, rows);
  }
  constexpr int kPanels = PanelsFor(kRows);
  const int64_t panels = block.layer.panel_count();
  int64_t panel = 0;
  for (; panel + kPanels <= panels; panel += kPanels)
    AddRows<kRows, kPanels>(block, 0, rows, panel);
  for (; panel < panels; ++panel) AddRows<kRows, 1>(block, 0, rows, panel);
}

}  // namespace

// `out` is aligned, and its rows have room for whole panels.
void ApplyLayer(const PackedLinear& layer, absl::Span<const Columns> inputs, int64_t first_row,
                int64_t rows, float* out, int64_t out_stride) {
  const int64_t max_depth = rows > kMaxTileRows ? kMaxDepth : layer.inputs();
  int64_t first_input = 0;
  for (const auto& [data, row_stride, width] : inputs) {
    for (int64_t column = 0; column < width; column += max_depth) {
      const Columns in{data + first_row * row_stride + column, row_stride,
                       std::min(max_depth, width - column)};
      AddBlock({layer, first_input + column, in, out, out_stride}, rows);
    }
    first_input += width;
  }
}

}  // namespace regraft::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace regraft::kernels {
namespace {

// Enough rows to pay for fetching the weights, and few enough for the second-level cache.
constexpr int64_t kRowsAtOnce = 96;

// Aligned, and valid until this thread asks again.
float* Scratch(int64_t size) {
  thread_local hwy::AlignedVector<float> scratch;
  if (std::ssize(scratch) < size) scratch.resize(size);
  return scratch.data();
}

}  // namespace

HWY_EXPORT(ApplyLayer);

PackedLinear::PackedLinear(const Source& source)
    : inputs_(source.inputs), outputs_(source.outputs), relu_(source.relu) {
  const auto panels = std::make_shared<hwy::AlignedVector<float>>(PackedSize(inputs_, outputs_));
  panels_ = {panels, panels->data()};
  for (int64_t output = 0; output < outputs_; ++output) {
    float* column = panels->data() + output / kPanelWidth * panel_size() + output % kPanelWidth;
    if (source.bias) column[0] = source.bias[output];
    const float* weights = source.weights + output * source.output_stride;
    for (int64_t input = 0; input < inputs_; ++input) {
      column[(1 + input) * kPanelWidth] = weights[input * source.input_stride];
    }
  }
}

void ApplyLayers(absl::Span<const PackedLinear> layers, absl::Span<const Columns> inputs,
                 int64_t begin, int64_t end, float* out) {
  // An odd number of cache lines, so that rows fall into different cache sets.
  const int64_t stride = (std::ranges::max(layers, {}, &PackedLinear::outputs).panel_count() | 1) *
                         PackedLinear::kPanelWidth;
  const int64_t half = std::min(end - begin, kRowsAtOnce) * stride;
  float* current = Scratch(2 * half);
  float* previous = current + half;
  const auto apply = HWY_DYNAMIC_POINTER(ApplyLayer);
  const int64_t width = layers.back().outputs();
  for (int64_t first = begin; first < end; first += kRowsAtOnce) {
    const int64_t rows = std::min(end - first, kRowsAtOnce);
    apply(layers[0], inputs, first, rows, current, stride);
    for (const PackedLinear& layer : layers.subspan(1)) {
      std::swap(current, previous);
      apply(layer, {{previous, stride, layer.inputs()}}, 0, rows, current, stride);
    }
    for (int64_t row = 0; row < rows; ++row) {
      std::copy_n(current + row * stride, width, out + (first + row) * width);
    }
  }
}

}  // namespace regraft::kernels
#endif  // HWY_ONCE
