#include <algorithm>
#include <utility>
#include <vector>

#include "regraft/graph/tiles/optimize.h"

namespace regraft::tiles {
namespace {

// A smaller piece is cheaper to copy than to make a block of its own.
constexpr int64_t kMinEntries = 256;

bool CopiesLargeInput(const Program& program, const Step& step) {
  if (!step.IsCopy()) return false;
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
      if (step.inputs[i].MayOverlap(written)) reads.emplace_back(&step, i);
    }
  }
  if (reads.size() != 1) return false;
  const auto [reader, index] = reads[0];
  const View whole = reader->inputs[index];
  Layer* layer = reader->As<Layer>();
  const bool takes_pieces = reader->As<Dots>() || (layer && whole.rank() == 1);
  if (!takes_pieces || !whole.is_contiguous() || written.offset < whole.offset ||
      written.end() > whole.end())
    return false;
  const int64_t unit = whole.count() / whole.sizes[0];
  if ((written.offset - whole.offset) % unit != 0 || written.count() % unit != 0) return false;

  const int64_t first = (written.offset - whole.offset) / unit;
  const int64_t end = first + written.count() / unit;
  const auto is_cut = [&](int64_t at) {
    return at == whole.sizes[0] || at % layer->block_size() == 0;
  };
  if (layer && !(is_cut(first) && is_cut(end))) return false;
  std::vector<View> pieces = {*copy.inputs[0].Reshape(whole.Slice(0, first, end - first).sizes)};
  if (first > 0) pieces.insert(pieces.begin(), whole.Slice(0, 0, first));
  if (end < whole.sizes[0]) pieces.push_back(whole.Slice(0, end, whole.sizes[0] - end));
  for (size_t i = 1; layer && i < pieces.size(); ++i) {
    const int64_t start = layer->starts[index + i - 1] + pieces[i - 1].sizes[0];
    layer->starts.insert(layer->starts.begin() + index + i, start);
  }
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
