#include <algorithm>
#include <utility>
#include <vector>

#include "regraft/graph/tiles/optimize.h"

namespace regraft::tiles {
namespace {

// A smaller piece is cheaper to copy than to make a block of its own.
constexpr int64_t kMinEntries = 256;

int64_t EndOf(const View& view) {
  int64_t last = view.offset;
  for (int64_t axis = 0; axis < view.rank(); ++axis)
    last += (view.sizes[axis] - 1) * view.strides[axis];
  return last + 1;
}

bool CopiesLargeInput(const Program& program, const Step& step) {
  const Map* map = step.As<Map>();
  if (!map || !map->chain.operations.empty() || map->chain.reduction != kernels::Reduction::kNone)
    return false;
  const View& from = step.inputs[0];
  return program.BufferOf(from).kind == Buffer::Kind::kInput &&
         from.element == kernels::Element::kFloat && from.count() >= kMinEntries &&
         from.is_contiguous() && step.result.is_contiguous() &&
         program.BufferOf(step.result).kind == Buffer::Kind::kScratch;
}

// Points the one reader of what `copy` writes at its source, if that reader takes pieces.
bool Bypass(Program& program, const Step& copy) {
  const View& written = copy.result;
  std::vector<std::pair<Step*, size_t>> reads;
  for (Step& step : program.steps) {
    for (size_t i = 0; i < step.inputs.size(); ++i) {
      const View& read = step.inputs[i];
      if (read.buffer == written.buffer && read.offset < EndOf(written) &&
          written.offset < EndOf(read))
        reads.emplace_back(&step, i);
    }
  }
  if (reads.size() != 1) return false;
  const auto [reader, index] = reads[0];
  const View whole = reader->inputs[index];
  const bool takes_pieces = reader->As<Dots>() || (reader->As<Layer>() && whole.rank() == 1);
  if (!takes_pieces || !whole.is_contiguous() || written.offset < whole.offset ||
      EndOf(written) > EndOf(whole))
    return false;
  const int64_t unit = whole.count() / whole.sizes[0];
  if ((written.offset - whole.offset) % unit != 0 || written.count() % unit != 0) return false;

  const int64_t first = (written.offset - whole.offset) / unit;
  const int64_t end = first + written.count() / unit;
  std::vector<View> pieces = {*copy.inputs[0].Reshape(whole.Slice(0, first, end - first).sizes)};
  if (first > 0) pieces.insert(pieces.begin(), whole.Slice(0, 0, first));
  if (end < whole.sizes[0]) pieces.push_back(whole.Slice(0, end, whole.sizes[0] - end));
  reader->inputs.insert(reader->inputs.erase(reader->inputs.begin() + index), pieces.begin(),
                        pieces.end());
  return true;
}

}  // namespace

void ReadInPlace(Program& program) {
  for (size_t i = 0; i < program.steps.size(); ++i) {
    if (CopiesLargeInput(program, program.steps[i]) && Bypass(program, program.steps[i])) {
      program.steps.erase(program.steps.begin() + i--);
    }
  }
}

}  // namespace regraft::tiles
