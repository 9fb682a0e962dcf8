#include "regraft/graph/tiles/packed_layers.h"

#include <algorithm>
#include <memory>
#include <utility>
#include <vector>

#include "regraft/graph/kernels/floats.h"

namespace regraft::tiles {
namespace {

// Each layer in order, with the first that equals it.
std::vector<std::pair<const Layer*, const Layer*>> WithOriginals(const Program& program) {
  std::vector<std::pair<const Layer*, const Layer*>> layers;
  absl::flat_hash_map<std::pair<int, int64_t>, std::vector<const Layer*>> by_weights;
  for (const Step& step : program.steps) {
    const Layer* layer = step.As<Layer>();
    if (!layer) continue;
    std::vector<const Layer*>& known = by_weights[{layer->weights.buffer, layer->weights.offset}];
    auto original =
        std::ranges::find_if(known, [&](const Layer* other) { return *other == *layer; });
    if (original == known.end()) original = known.insert(known.end(), layer);
    layers.emplace_back(layer, *original);
  }
  return layers;
}

int64_t SizeOf(const Layer& layer) {
  return kernels::PackedLinear::PackedSize(layer.weights.sizes[0], layer.weights.sizes[1]);
}

}  // namespace

PackedLayers PackLayers(const Program& program) {
  // One block, in the order of use, so that each layer can fetch the start of the next.
  const std::shared_ptr<float[]> block = kernels::AllocateFloats(PackedSize(program));
  float* unused = block.get();
  PackedLayers packed;
  for (const auto& [layer, original] : WithOriginals(program)) {
    if (layer != original) {
      packed.emplace(layer, kernels::PackedLinear(packed.at(original)));
      continue;
    }
    const View& weights = layer->weights;
    const kernels::PackedLinear::Source source{
        .inputs = weights.sizes[0],
        .outputs = weights.sizes[1],
        .weights = program.BufferOf(weights).constant.get() + weights.offset,
        .input_stride = weights.strides[0],
        .output_stride = weights.strides[1],
        .bias = layer->bias.data(),
        .relu = layer->relu,
        .scale = layer->scale.data()};
    packed.emplace(layer, kernels::PackedLinear(source, {block, unused}));
    unused += SizeOf(*layer);
  }
  return packed;
}

int64_t PackedSize(const Program& program) {
  int64_t size = 0;
  for (const auto& [layer, original] : WithOriginals(program))
    size += layer == original ? SizeOf(*layer) : 0;
  return size;
}

}  // namespace regraft::tiles
