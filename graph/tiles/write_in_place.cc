#include <utility>
#include <vector>

#include "regraft/graph/tiles/moves.h"
#include "regraft/graph/tiles/optimize.h"

namespace regraft::tiles {
namespace {

// Whether the step copies a whole scratch buffer to one run of entries, in the same order.
bool CopiesAsItIs(const Program& program, const Step& step) {
  if (!step.IsCopy()) return false;
  const View& from = step.inputs[0];
  const Buffer& buffer = program.BufferOf(from);
  return buffer.kind == Buffer::Kind::kScratch && from.element == kernels::Element::kFloat &&
         from.count() == buffer.size && from.is_dense() && from.strides == step.result.strides;
}

}  // namespace

void WriteInPlace(Program& program) {
  Moves moves;
  std::vector<Step> kept;
  for (Step& step : program.steps) {
    if (!CopiesAsItIs(program, step) ||
        !moves.Add(step.inputs[0].buffer, step.result.buffer, step.result.offset)) {
      kept.push_back(std::move(step));
    }
  }
  program.steps = std::move(kept);
  moves.Apply(program);
}

}  // namespace regraft::tiles
