#include "regraft/graph/tiles/packed_layers.h"

#include <algorithm>
#include <memory>
#include <tuple>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "regraft/graph/kernels/floats.h"

namespace regraft::tiles {
namespace {

using kernels::PackedLinear;

auto WhatIsPacked(const Layer& layer) {
  return std::tie(layer.weights, layer.scale, layer.bias, layer.relu, layer.precision);
}

// The step of each layer that is not packed, with the first whose layer equals it.
std::vector<std::pair<size_t, size_t>> WithOriginals(const Program& program) {
  std::vector<std::pair<size_t, size_t>> steps;
  absl::flat_hash_map<std::pair<int, int64_t>, std::vector<size_t>> by_weights;
  for (size_t index = 0; index < program.steps.size(); ++index) {
    const Layer* layer = program.steps[index].As<Layer>();
    if (!layer || layer->packed) continue;
    std::vector<size_t>& known = by_weights[{layer->weights.buffer, layer->weights.offset}];
    auto original = std::ranges::find_if(known, [&](size_t other) {
      return WhatIsPacked(*program.steps[other].As<Layer>()) == WhatIsPacked(*layer);
    });
    if (original == known.end()) original = known.insert(known.end(), index);
    steps.emplace_back(index, *original);
  }
  return steps;
}

int64_t SizeOf(const Layer& layer) {
  return PackedLinear::PackedSize(layer.weights.sizes[0], layer.weights.sizes[1], layer.precision);
}

PackedLinear::Source SourceOf(const Program& program, const Layer& layer) {
  const View& weights = layer.weights;
  return {.inputs = weights.sizes[0],
          .outputs = weights.sizes[1],
          .weights = program.BufferOf(weights).constant.get() + weights.offset,
          .input_stride = weights.strides[0],
          .output_stride = weights.strides[1],
          .bias = layer.bias.data(),
          .relu = layer.relu,
          .scale = layer.scale.data(),
          .precision = layer.precision};
}

void ReleaseUnreadConstants(Program& program) {
  std::vector<bool> is_read(program.buffers.size());
  for (const Step& step : program.steps) {
    for (const View& input : step.inputs) is_read[input.buffer] = true;
  }
  for (size_t buffer = 0; buffer < is_read.size(); ++buffer) {
    if (!is_read[buffer]) program.buffers[buffer].constant = nullptr;
  }
}

}  // namespace

void PackLayers(Program& program) {
  // One block, in the order of use, so that each layer can fetch the start of the next.
  const std::shared_ptr<float[]> block = kernels::AllocateFloats(PackedSize(program));
  float* unused = block.get();
  for (const auto& [index, original] : WithOriginals(program)) {
    Layer& layer = *program.steps[index].As<Layer>();
    if (index != original) {
      layer.packed = program.steps[original].As<Layer>()->packed;
      continue;
    }
    layer.packed = std::make_shared<const PackedLinear>(SourceOf(program, layer),
                                                        std::shared_ptr<float[]>(block, unused));
    unused += SizeOf(layer);
  }
  ReleaseUnreadConstants(program);
}

int64_t PackedSize(const Program& program) {
  int64_t size = 0;
  for (const auto& [index, original] : WithOriginals(program))
    size += index == original ? SizeOf(*program.steps[index].As<Layer>()) : 0;
  return size;
}

}  // namespace regraft::tiles
