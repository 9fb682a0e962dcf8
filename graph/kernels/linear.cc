#include "regraft/graph/kernels/linear.h"

#include <algorithm>
#include <utility>

#include "hwy/aligned_allocator.h"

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

void ApplyToPieces(const PackedLinear& layer, absl::Span<const Columns> pieces, int64_t first_row,
                   int64_t rows, Matrix<float> out) {
  Terms terms{.outputs = {0, layer.outputs()}};
  for (const auto& [data, row_stride, width] : pieces) {
    terms.inputs = {terms.inputs.end, terms.inputs.end + width};
    terms.add_to = terms.inputs.begin == 0 ? Terms::AddTo::kBias : Terms::AddTo::kOut;
    terms.is_last = terms.inputs.end == layer.inputs();
    ApplyLayer(layer, rows, {data + first_row * row_stride, row_stride}, out, terms);
  }
}

}  // namespace

void ApplyLayers(absl::Span<const PackedLinear> layers, absl::Span<const Columns> inputs,
                 int64_t begin, int64_t end, float* out) {
  // An odd number of cache lines, so that rows fall into different cache sets.
  const int64_t stride = (std::ranges::max(layers, {}, &PackedLinear::outputs).panel_count() | 1) *
                         PackedLinear::kPanelWidth;
  const int64_t half = std::min(end - begin, kRowsAtOnce) * stride;
  float* current = Scratch(2 * half);
  float* previous = current + half;
  const int64_t width = layers.back().outputs();
  for (int64_t first = begin; first < end; first += kRowsAtOnce) {
    const int64_t rows = std::min(end - first, kRowsAtOnce);
    const auto result_of = [&](const PackedLinear& layer) -> Matrix<float> {
      if (&layer == &layers.back()) return {out + first * width, width};
      return {current, stride};
    };
    ApplyToPieces(layers[0], inputs, first, rows, result_of(layers[0]));
    for (const PackedLinear& layer : layers.subspan(1)) {
      std::swap(current, previous);
      ApplyToPieces(layer, {{previous, stride, layer.inputs()}}, 0, rows, result_of(layer));
    }
  }
}

}  // namespace regraft::kernels
