#ifndef REGRAFT_GRAPH_TILES_LOOPS_H_
#define REGRAFT_GRAPH_TILES_LOOPS_H_

#include <array>
#include <cstddef>
#include <cstdint>
#include <vector>

#include "absl/types/span.h"
#include "regraft/graph/tiles/program.h"

namespace regraft::tiles {

// One for each of a step's views: its result, and then its inputs.
using Offsets = std::array<int64_t, 1 + kernels::Chain::kMaxInputs>;

struct Loop {
  int64_t Count(int64_t samples) const { return over_samples ? size * samples : size; }

  int64_t size = 1;
  bool over_samples = false;  // Then `size` is for each of them.
  Offsets strides = {};
};

// Loops over the samples and then over `axes` of all the step's views, with as few loops as will
// do.
std::vector<Loop> LoopsOver(const Program& program, const Step& step,
                            absl::Span<const int64_t> axes);

// Calls `visit(offsets, repeats)` on each turn. `repeats` says that the result was there before.
template <typename Visit>
void ForEachTurn(absl::Span<const Loop> loops, int64_t samples, const Visit& visit,
                 Offsets offsets = {}, bool repeats = false) {
  if (loops.empty()) return visit(offsets, repeats);
  const Loop& loop = loops.front();
  for (int64_t turn = 0, count = loop.Count(samples); turn < count; ++turn) {
    ForEachTurn(loops.subspan(1), samples, visit, offsets,
                repeats || (turn > 0 && loop.strides[0] == 0));
    for (size_t i = 0; i < offsets.size(); ++i) offsets[i] += loop.strides[i];
  }
}

}  // namespace regraft::tiles

#endif  // REGRAFT_GRAPH_TILES_LOOPS_H_
