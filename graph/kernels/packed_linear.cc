#include "regraft/graph/kernels/packed_linear.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>
#include <utility>
#include <vector>

#include "absl/types/span.h"
#include "hwy/base.h"
#include "regraft/graph/kernels/floats.h"

namespace regraft::kernels {
namespace {

constexpr int64_t kPanelWidth = PackedLinear::kPanelWidth;
constexpr int64_t kGroup = PackedLinear::kGroup;

int64_t Parts(int64_t count, int64_t size) { return (count + size - 1) / size; }

int64_t PaddedInputs(int64_t inputs, Precision precision) {
  return precision == Precision::kFloat32 ? inputs : Parts(inputs, kGroup) * kGroup;
}

// Of a layer of `inputs`.
int64_t LineOf(int64_t input, int64_t inputs, Precision precision) {
  if (precision == Precision::kFloat32) return 1 + input;
  if (precision == Precision::kBFloat16) return 1 + input / 2;
  return 1 + 2 * Parts(inputs, PackedLinear::BlockSize(inputs, precision)) + input / 4;
}

// Spreads one output's entries over its word of each line.
template <typename Entry>
void Spread(const std::vector<Entry>& entries, float* word) {
  for (size_t i = 0; i < entries.size(); i += sizeof(float) / sizeof(Entry), word += kPanelWidth)
    std::memcpy(word, &entries[i], sizeof(float));
}

// The least by which whole groups of one output's weights can be divided. NaN unless all are
// finite.
double Int8Scale(absl::Span<const float> weights) {
  // Rounding may add a half for each of the 8 weights.
  constexpr int kMaxSum = INT16_MAX / PackedLinear::kMaxPairedLevel - 4;
  double scale = 0;
  for (size_t first = 0; first < weights.size(); first += kGroup) {
    // For each half of a word, and each sign.
    std::array<std::array<double, 2>, 2> sums = {};
    for (size_t i = first; i < first + kGroup; ++i) {
      if (!std::isfinite(weights[i])) return NAN;
      const double size = std::abs(weights[i]);
      const double sum = sums[i / 2 % 2][weights[i] < 0] += size;
      scale = std::max({scale, size / INT8_MAX, sum / kMaxSum});
    }
  }
  return scale;
}

void PackInt8(const PackedLinear& layer, absl::Span<const float> weights, float* column) {
  std::vector<int8_t> levels;
  for (int64_t first = 0; first < layer.inputs(); first += layer.block_size()) {
    const absl::Span<const float> block = weights.subspan(first, layer.block_size());
    const double scale = Int8Scale(block);
    int sum = 0;
    for (const float weight : block)
      sum += levels.emplace_back(static_cast<int8_t>(scale > 0 ? std::rint(weight / scale) : 0));
    column[layer.ScaleAt(first)] = static_cast<float>(scale);
    column[layer.ScaleAt(first) + kPanelWidth] = static_cast<float>(scale * sum);
  }
  Spread(levels, column + layer.WeightsAt(0));
}

void PackBFloat16(absl::Span<const float> weights, float* word) {
  std::vector<hwy::bfloat16_t> rounded(weights.size());
  std::ranges::transform(weights, rounded.begin(), hwy::BF16FromF32);
  Spread(rounded, word);
}

}  // namespace

int64_t PackedLinear::PackedSize(int64_t inputs, int64_t outputs, Precision precision) {
  return LineOf(PaddedInputs(inputs, precision), inputs, precision) * Parts(outputs, kPanelWidth) *
         kPanelWidth;
}

PackedLinear::PackedLinear(const Source& source)
    : PackedLinear(source,
                   AllocateFloats(PackedSize(source.inputs, source.outputs, source.precision))) {}

PackedLinear::PackedLinear(const Source& source, std::shared_ptr<float[]> memory)
    : inputs_(source.inputs),
      outputs_(source.outputs),
      relu_(source.relu),
      precision_(source.precision),
      panel_size_(PackedSize(inputs_, kPanelWidth, precision_)),
      panels_(std::move(memory)) {
  std::fill_n(panels_.get() + (panel_count() - 1) * panel_size_, panel_size_, 0.0f);
  std::vector<float> weights(PaddedInputs(inputs_, precision_));
  for (int64_t output = 0; output < outputs_; ++output) {
    const float scale = source.scale ? source.scale[output] : 1;
    const float* given = source.weights + output * source.output_stride;
    for (int64_t input = 0; input < inputs_; ++input)
      weights[input] = scale * given[input * source.input_stride];

    float* column = panels_.get() + output / kPanelWidth * panel_size_ + output % kPanelWidth;
    column[0] = source.bias ? source.bias[output] : 0;
    switch (precision_) {
      case Precision::kFloat32:
        Spread(weights, column + WeightsAt(0));
        break;
      case Precision::kBFloat16:
        PackBFloat16(weights, column + WeightsAt(0));
        break;
      case Precision::kInt8:
        PackInt8(*this, weights, column);
    }
  }
}

int64_t PackedLinear::WeightsAt(int64_t input) const {
  return LineOf(input, inputs_, precision_) * kPanelWidth;
}

}  // namespace regraft::kernels
