#include "regraft/graph/runtime/planning.h"

#include <array>
#include <utility>

#include "absl/algorithm/container.h"
#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "regraft/graph/fusion/constants.h"
#include "regraft/graph/fusion/joins.h"
#include "regraft/graph/fusion/layers.h"
#include "regraft/graph/fusion/pairwise_dots.h"
#include "regraft/graph/fusion/placement.h"
#include "regraft/graph/passes/pass.h"
#include "regraft/graph/runtime/dispatcher_operators.h"
#include "regraft/graph/runtime/fused_kernels.h"
#include "regraft/graph/runtime/schema_effects.h"

namespace regraft {
namespace {

// The passes and kernels trust what planning makes, so none of it may come from outside.
absl::Status CheckNotPlanned(const ir::Graph& graph) {
  for (const ir::Node* node : graph.Nodes()) {
    if (node->lowering_info().contains(ir::kAtLoad) ||
        (node->kind() == ir::NodeKind::kCall && IsFusedOperator(node->target()))) {
      return absl::InvalidArgumentError(absl::StrCat(
          "a call of ", node->target(), " uses a name that is reserved for Regraft's planning"));
    }
    for (const ir::Graph* subgraph : node->Subgraphs()) {
      ABSL_RETURN_IF_ERROR(CheckNotPlanned(*subgraph));
    }
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<ir::Graph> PlanGraph(const ir::Graph& graph, const Extensions& extensions,
                                    const PlanOptions& options) {
  ABSL_RETURN_IF_ERROR(CheckNotPlanned(graph));
  const ir::EffectsOracle effects = SchemaEffects(extensions);
  const auto with_effects = [&](bool (*pass)(ir::Graph&, const ir::EffectsOracle&)) {
    return [&, pass](ir::Graph& graph) { return pass(graph, effects); };
  };
  const auto fold = [&](ir::Graph& graph) {
    return ir::FoldConstants(graph, effects, IsDeterministic);
  };
  const auto place = [&](ir::Graph& graph) {
    return ir::PlaceOnDevice(graph, effects, options.device.str(), [&](const ir::Node& call) {
      return RunsOn(options.device.type(), call, extensions);
    });
  };

  const auto& [kFold, kLinear, kChain, kDots, kJoins] = kPlanningPasses;
  std::vector<ir::Pass> passes = {{std::string(kFold), fold}};
  if (options.device.is_cpu()) {
    passes.insert(passes.end(), {{std::string(kLinear), ir::FuseLinear},
                                 {std::string(kChain), with_effects(ir::ChainLayers)},
                                 {std::string(kDots), with_effects(ir::FusePairwiseDots)},
                                 {std::string(kJoins), with_effects(ir::ReadJoinsInPlace)}});
  }
  std::erase_if(passes, [&](const ir::Pass& pass) {
    return absl::c_linear_search(options.disabled_passes, pass.name);
  });
  if (!options.device.is_cpu()) passes.push_back({"place-on-device", place});

  ir::Graph planned = graph.Clone();
  ABSL_RETURN_IF_ERROR(ir::RunPasses(passes, planned).status());
  return planned;
}

}  // namespace regraft
