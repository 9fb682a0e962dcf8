#include <algorithm>
#include <optional>
#include <utility>

#include "regraft/graph/tiles/optimize.h"
#include "regraft/graph/tiles/uses.h"

namespace regraft::tiles {
namespace {

// Whether the step sums its one input, or the product of its two.
bool IsPlainOrWeightedSum(const Step& step) {
  const Map* map = step.As<Map>();
  if (!map || map->chain.reduction != kernels::Reduction::kSum) return false;
  const auto& operations = map->chain.operations;
  return operations.empty() || (operations.size() == 1 && step.inputs.size() == 2 &&
                                operations[0].function == kernels::Function::kMul);
}

// The lookup that does the work of both, where `sum` has its input `own` from `lookup`.
std::optional<Step> Pool(const Step& lookup, const Step& sum, size_t own) {
  const int64_t width = lookup.result.sizes[1];
  // The axes must be [bags..., ids in a bag, width], less those of size 1.
  Dims axes = sum.inputs[own].AxesByStride();
  const View out = sum.result.Permute(axes);
  const int64_t summed = out.rank() - (width > 1 ? 2 : 1);
  if (summed < 0 || (width > 1 && out.sizes.back() != width) || out.strides[summed] != 0 ||
      !out.Select(summed, 0).is_contiguous()) {
    return std::nullopt;
  }
  Step pooled = lookup;
  pooled.result =
      out.Select(summed, 0).Reshape({out.count() / out.sizes[summed] / width, width}).value();
  if (sum.inputs.size() == 1) return pooled;

  const View& weights = sum.inputs[1 - own];
  if (weights.buffer == lookup.result.buffer || (width > 1 && weights.strides[axes.back()] != 0))
    return std::nullopt;
  axes.resize(summed + 1);
  pooled.inputs.push_back(weights.Permute(axes));
  return pooled;
}

}  // namespace

void PoolLookups(Program& program) {
  Uses uses(program);
  for (Step& step : program.steps) {
    if (!IsPlainOrWeightedSum(step)) continue;
    for (size_t own = 0; own < step.inputs.size(); ++own) {
      const View& rows = step.inputs[own];
      Step* lookup = uses.PrivateWriter(step, rows);
      if (!lookup || !lookup->As<Lookup>() || !uses.IsWhole(rows) ||
          rows.element != kernels::Element::kFloat ||
          lookup->result.sizes[0] != lookup->inputs[0].count()) {
        continue;
      }
      std::optional<Step> pooled = Pool(*lookup, step, own);
      if (!pooled) continue;
      // It stays with the other lookups, unless it must wait for its weights.
      const bool waits = pooled->inputs.size() > 1;
      uses.Merge(waits ? step : *lookup, waits ? *lookup : step, *std::move(pooled));
      break;
    }
  }
  std::move(uses).Sweep();
}

}  // namespace regraft::tiles
