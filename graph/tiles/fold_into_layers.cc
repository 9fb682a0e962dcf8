#include <algorithm>
#include <cmath>
#include <optional>
#include <utility>
#include <vector>

#include "regraft/graph/tiles/optimize.h"
#include "regraft/graph/tiles/uses.h"

namespace regraft::tiles {
namespace {

using kernels::Function;

// For each of a layer's `width` outputs, the entry of `other` that meets it in `result`. Nothing
// unless that is one finite constant for all rows.
std::optional<std::vector<float>> ForEachOutput(const Program& program, const View& other,
                                                const View& result, int64_t width) {
  if (!program.IsConstant(other) || other.element != kernels::Element::kFloat) return std::nullopt;
  Dims columns;
  for (const int64_t axis : result.AxesByStride()) {
    if (result.strides[axis] < width) {
      columns.push_back(axis);
    } else if (other.strides[axis] != 0) {
      return std::nullopt;
    }
  }
  const View row = other.Permute(columns);
  if (row.count() != width) return std::nullopt;
  std::vector<float> entries = program.Read(row);
  const bool is_finite =
      std::ranges::all_of(entries, [](float entry) { return std::isfinite(entry); });
  return is_finite ? std::optional(std::move(entries)) : std::nullopt;
}

// Makes `layer`, which gives the input `own` of `map`, do that step's work too.
bool Fold(const Program& program, const Step& map, size_t own, Layer& layer) {
  const Function function = *map.OnlyFunction();
  if (function == Function::kRelu) return layer.relu = true;
  const bool commutes = function == Function::kAdd || function == Function::kMul;
  if (!commutes && (own != 0 || (function != Function::kSub && function != Function::kDiv)))
    return false;
  const auto entries =
      ForEachOutput(program, map.inputs[1 - own], map.inputs[own], std::ssize(layer.bias));
  if (!entries) return false;
  for (size_t i = 0; i < entries->size(); ++i) {
    const float entry = (*entries)[i];
    if (function == Function::kAdd || function == Function::kSub) {
      layer.bias[i] += function == Function::kAdd ? entry : -entry;
      continue;
    }
    const float factor = function == Function::kMul ? entry : 1 / entry;
    layer.scale[i] *= factor;
    layer.bias[i] *= factor;
    // Past this a weight or a term could overflow or vanish where the sum would not.
    if (!(std::abs(layer.scale[i]) < 0x1p20f && std::abs(layer.scale[i]) > 0x1p-40f)) return false;
  }
  return true;
}

}  // namespace

void FoldIntoLayers(Program& program) {
  Uses uses(program);
  for (Step& step : program.steps) {
    if (!step.OnlyFunction()) continue;
    for (size_t own = 0; own < step.inputs.size(); ++own) {
      const View& input = step.inputs[own];
      Step* writer = uses.PrivateWriter(step, input);
      if (!writer || !writer->As<Layer>() || writer->As<Layer>()->relu || !uses.IsWhole(input) ||
          input.element != kernels::Element::kFloat || input.strides != step.result.strides) {
        continue;
      }
      Step folded = *writer;
      if (!Fold(program, step, own, *folded.As<Layer>())) continue;
      folded.result.buffer = step.result.buffer;
      uses.Merge(*writer, step, std::move(folded));
      break;
    }
  }
  std::move(uses).Sweep();
}

}  // namespace regraft::tiles
