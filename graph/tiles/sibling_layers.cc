#include <map>
#include <tuple>
#include <utility>
#include <vector>

#include "absl/algorithm/container.h"
#include "regraft/graph/tiles/moves.h"
#include "regraft/graph/tiles/optimize.h"
#include "regraft/graph/tiles/uses.h"

namespace regraft::tiles {
namespace {

// In float32, layers that fill whole tiles of the kernel gain nothing. Others convert the row once.
constexpr int64_t kFullWidth = 64;

// One layer for all of `siblings`, whose results move into its own.
Step Join(Program& program, const std::vector<Step*>& siblings, Moves& moves) {
  Step joined = *siblings[0];
  Layer all{.relu = joined.As<Layer>()->relu, .precision = joined.As<Layer>()->precision};
  std::vector<float> weights;
  for (const Step* sibling : siblings) {
    const Layer& layer = *sibling->As<Layer>();
    moves.Add(sibling->result.buffer, std::ssize(program.buffers), std::ssize(all.bias));
    absl::c_copy(program.Read(layer.weights.Swap(0, 1)), std::back_inserter(weights));
    absl::c_copy(layer.scale, std::back_inserter(all.scale));
    absl::c_copy(layer.bias, std::back_inserter(all.bias));
  }
  const int64_t width = std::ssize(all.bias);
  joined.result = program.AddScratch({width});
  all.weights =
      program.AddConstant(std::move(weights), {width, joined.inputs[0].sizes[0]}).Swap(0, 1);
  joined.work = std::move(all);
  return joined;
}

}  // namespace

void JoinSiblingLayers(Program& program) {
  const Uses uses(program);
  std::map<std::tuple<int, int64_t, Dims, Dims, bool, Precision>, std::vector<Step*>> families;
  for (Step& step : program.steps) {
    const Layer* layer = step.As<Layer>();
    // With several rows to a sample, a sibling's result would not be one run of entries.
    if (!layer || step.result.rank() != 1 || uses.WritersOf(step.result).size() != 1) continue;
    if (layer->precision == Precision::kFloat32 && layer->bias.size() % kFullWidth == 0) continue;
    const View& in = step.inputs[0];
    families[{in.buffer, in.offset, in.sizes, in.strides, layer->relu, layer->precision}].push_back(
        &step);
  }
  Moves moves;
  constexpr int kJoined = -1;
  for (const auto& [input, siblings] : families) {
    if (siblings.size() == 1) continue;
    Step joined = Join(program, siblings, moves);
    for (Step* sibling : siblings) sibling->result.buffer = kJoined;
    *siblings[0] = std::move(joined);
  }
  std::erase_if(program.steps, [](const Step& step) { return step.result.buffer == kJoined; });
  moves.Apply(program);
}

}  // namespace regraft::tiles
