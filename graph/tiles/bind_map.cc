#include <algorithm>
#include <array>
#include <cmath>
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
    for (int64_t axis = 0; axis < all.rank(); ++axis)
      all.strides[axis] = std::max(all.strides[axis], input.strides[axis]);
  }
  return all.AxesByStride();
}

// Roughly the cycles that an entry takes if blocks have these rows and columns.
double CostOf(const Loop& rows, const Loop& columns, const Step& step, int64_t samples) {
  constexpr double kLanes = 16;
  constexpr double kPerBlock = 30, kPerRow = 2, kPerSumOfLanes = 8, kPerStridedEntry = 1,
                   kPerTurnedEntry = 0.4;
  const auto height = static_cast<double>(rows.Count(samples));
  const auto width = static_cast<double>(columns.Count(samples));
  const auto passes = static_cast<double>(step.As<Map>()->chain.operations.size() + 1);
  double cost = passes * (kPerBlock / height + kPerRow + std::ceil(width / kLanes)) / width;
  if (columns.strides[0] == 0) cost += kPerSumOfLanes / width;
  // A block that reduces along neither of its axes has to load and store each row's totals.
  if (step.As<Map>()->chain.reduction != kernels::Reduction::kNone && rows.strides[0] != 0 &&
      columns.strides[0] != 0)
    cost += kPerRow / width;
  for (size_t view = 0; view <= step.inputs.size(); ++view) {
    if (columns.strides[view] <= 1) continue;
    const bool is_turned = view > 0 && rows.strides[view] == 1 && height >= 4;
    cost += rows.strides[view] == 0 ? kPerStridedEntry / height
            : is_turned             ? kPerTurnedEntry
                                    : kPerStridedEntry;
  }
  return cost;
}

// Takes the best loops for a block's rows and columns out of `loops`. Of equals, the innermost.
std::pair<Loop, Loop> TakeBlock(std::vector<Loop>& loops, const Step& step, int64_t samples) {
  if (loops.size() == 1) loops.insert(loops.begin(), Loop());
  std::vector<std::pair<size_t, size_t>> choices;
  for (size_t columns = loops.size();
       columns-- > 0 && (loops[columns].over_samples || loops[columns].size > 1);) {
    for (size_t rows = loops.size(); rows-- > 0;) {
      if (rows != columns) choices.emplace_back(rows, columns);
    }
  }
  // Rows that skip over a loop lie apart, which the cache likes less.
  constexpr double kPerSkippedLoop = 0.03;
  const auto [rows, columns] = std::ranges::min(choices, {}, [&](const auto& choice) {
    const auto skipped = static_cast<double>(2 * loops.size() - choice.first - choice.second);
    return CostOf(loops[choice.first], loops[choice.second], step, samples) +
           kPerSkippedLoop * skipped;
  });
  const std::pair block(loops[rows], loops[columns]);
  loops.erase(loops.begin() + std::max(rows, columns));
  loops.erase(loops.begin() + std::min(rows, columns));
  return block;
}

}  // namespace

BoundStep BindMap(const Program& program, const Step& step) {
  const int64_t samples = program.is_batched ? 16 : 1;
  std::vector<Loop> outer = LoopsOver(program, step, OrderAxes(step));
  const auto [rows, columns] = TakeBlock(outer, step, samples);

  std::vector<int> entry_bytes;
  for (const View& input : step.inputs) entry_bytes.push_back(program.BufferOf(input).entry_bytes);
  return [=, chain = step.As<Map>()->chain, inputs = step.inputs,
          result = step.result](const Tile& tile) {
    ForEachTurn(outer, tile.samples, [&](const Offsets& at, bool repeats) {
      std::array<kernels::ChainInput, kernels::Chain::kMaxInputs> blocks;
      for (size_t i = 0; i < inputs.size(); ++i) {
        const char* buffer = static_cast<const char*>(tile.buffers[inputs[i].buffer]);
        blocks[i] = {buffer + (inputs[i].offset + at[1 + i]) * entry_bytes[i], rows.strides[1 + i],
                     columns.strides[1 + i], inputs[i].element};
      }
      kernels::RunChain(chain, rows.Count(tile.samples), columns.Count(tile.samples),
                        {blocks.data(), inputs.size()},
                        {tile.Start(result) + at[0], rows.strides[0], columns.strides[0]}, repeats);
    });
    return true;
  };
}

}  // namespace regraft::tiles
