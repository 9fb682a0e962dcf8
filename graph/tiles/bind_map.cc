#include <algorithm>
#include <array>
#include <utility>
#include <vector>

#include "regraft/graph/tiles/bound_step.h"
#include "regraft/graph/tiles/loops.h"

namespace regraft::tiles {
namespace {

// The axes from the outermost to the innermost, by the strides of all the step's views.
Dims OrderAxes(const Step& step) {
  View all = step.result;
  for (const View& input : step.inputs) {
    for (int64_t axis = 0; axis < all.rank(); ++axis) all.strides[axis] = std::max(all.strides[axis], input.strides[axis]);
  }
  return all.AxesByStride();
}

// Roughly the cycles that an entry takes if vectors lie along `loop`.
double CostAlong(const Loop& loop, const Step& step, int64_t samples) {
  constexpr int64_t kLanes = 16;
  constexpr double kPerRow = 3, kPerSumOfLanes = 8, kPerStridedEntry = 1;
  const int64_t size = loop.Count(samples);
  const int64_t vectors = (size + kLanes - 1) / kLanes;
  const auto passes = static_cast<double>(step.As<Map>()->chain.operations.size() + 1);
  const auto strided = std::ranges::count_if(loop.strides, [](int64_t stride) { return stride > 1; });
  const double per_row = passes * (kPerRow + static_cast<double>(vectors)) + (loop.strides[0] == 0 ? kPerSumOfLanes : 0);
  return per_row / static_cast<double>(size) + kPerStridedEntry * static_cast<double>(strided);
}

Loop TakeOut(std::vector<Loop>& loops, std::vector<Loop>::iterator place) {
  const Loop loop = *place;
  loops.erase(place);
  return loop;
}

}  // namespace

BoundStep BindMap(const Program& program, const Step& step) {
  const int64_t samples = program.is_batched ? 16 : 1;
  std::vector<Loop> outer = LoopsOver(program, step, OrderAxes(step));
  const Loop columns = TakeOut(
      outer, std::ranges::min_element(outer, {}, [&](const Loop& loop) { return CostAlong(loop, step, samples); }));
  const Loop rows = outer.empty() ? Loop() : TakeOut(outer, outer.end() - 1);

  std::vector<int> entry_bytes;
  for (const View& input : step.inputs) entry_bytes.push_back(program.BufferOf(input).entry_bytes);
  return [=, chain = step.As<Map>()->chain, inputs = step.inputs, result = step.result](const Tile& tile) {
    ForEachTurn(outer, tile.samples, [&](const Offsets& at, bool repeats) {
      std::array<kernels::ChainInput, kernels::Chain::kMaxInputs> blocks;
      for (size_t i = 0; i < inputs.size(); ++i) {
        const char* buffer = static_cast<const char*>(tile.buffers[inputs[i].buffer]);
        blocks[i] = {buffer + (inputs[i].offset + at[1 + i]) * entry_bytes[i], rows.strides[1 + i],
                     columns.strides[1 + i], inputs[i].element};
      }
      kernels::RunChain(chain, rows.Count(tile.samples), columns.Count(tile.samples), {blocks.data(), inputs.size()},
                        {tile.Start(result) + at[0], rows.strides[0], columns.strides[0]}, repeats);
    });
    return true;
  };
}

}  // namespace regraft::tiles
