#include "regraft/graph/tiles/optimize.h"

#include "absl/algorithm/container.h"

namespace regraft::tiles {
namespace {

void Run(absl::Span<const Optimization> passes, Program& program, DisabledPasses disabled) {
  for (const auto& [name, run] : passes) {
    if (!absl::c_contains(disabled, name)) run(program);
  }
}

}  // namespace

void OptimizeLayers(Program& program, DisabledPasses disabled) {
  Run(kLayerOptimizations, program, disabled);
}

void OptimizeSteps(Program& program, DisabledPasses disabled) {
  Run(kStepOptimizations, program, disabled);
}

}  // namespace regraft::tiles
