#include "regraft/graph/planning/planning.h"

#include <algorithm>
#include <string>
#include <vector>

#include "absl/algorithm/container.h"
#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "regraft/graph/ir/describe.h"
#include "regraft/graph/passes/pass.h"
#include "regraft/graph/planning/at_load.h"
#include "regraft/graph/planning/layer_precision.h"
#include "regraft/graph/runtime/schema_effects.h"

namespace regraft {
namespace {

// The passes and kernels trust what planning makes, so none of it may come from outside.
absl::Status CheckNotPlanned(const ir::Graph& graph, FusionTable fusions) {
  for (const ir::Node* node : graph.Nodes()) {
    if (node->lowering_info().contains(kAtLoad) ||
        (node->kind() == ir::NodeKind::kCall && FindFusedOperator(fusions, node->target()))) {
      return absl::InvalidArgumentError(absl::StrCat(
          "a call of ", node->target(), " uses a name that is reserved for Regraft's planning"));
    }
    for (const ir::Graph* subgraph : node->Subgraphs()) {
      ABSL_RETURN_IF_ERROR(CheckNotPlanned(*subgraph, fusions));
    }
  }
  return absl::OkStatus();
}

bool HasNodeWithin(const ir::Graph& graph, const std::string& module) {
  return std::ranges::any_of(graph.Nodes(), [&](const ir::Node* node) {
    const auto has_one = [&](const ir::Graph* subgraph) {
      return HasNodeWithin(*subgraph, module);
    };
    return IsWithin(ir::ModulePathOf(*node), module) ||
           std::ranges::any_of(node->Subgraphs(), has_one);
  });
}

absl::Status CheckFp32Modules(const ir::Graph& graph, const DenseOptions& options) {
  for (const std::string& module : options.fp32_modules) {
    if (HasNodeWithin(graph, module)) continue;
    return absl::InvalidArgumentError(
        absl::StrCat("DenseOptions::fp32_modules names '", module,
                     "', but the graph has no node of such a module; give a path as the profile "
                     "shows it, which for a layer inside attention is the attention's"));
  }
  return absl::OkStatus();
}

bool IsWanted(const Fusion& fusion, const PlanOptions& options, bool in_subgraph) {
  const bool on_cpu = options.device.is_cpu();
  if (fusion.device == Fusion::For::kOtherDevices) return !on_cpu && !in_subgraph;
  return (on_cpu || fusion.device == Fusion::For::kAnyDevice) &&
         !absl::c_linear_search(options.disabled_passes, fusion.name);
}

}  // namespace

absl::StatusOr<ir::Graph> PlanGraph(const ir::Graph& graph, FusionTable fusions,
                                    const Extensions& extensions, const PlanOptions& options,
                                    const Module* root) {
  ABSL_RETURN_IF_ERROR(CheckNotPlanned(graph, fusions));
  ABSL_RETURN_IF_ERROR(CheckFp32Modules(graph, options.dense));
  Planning planning{.extensions = extensions,
                    .device = options.device,
                    .disabled_passes = options.disabled_passes,
                    .dense = options.dense,
                    .root = root};
  planning.effects = [fusions, of_schema = SchemaEffects(extensions)](const ir::Node& call) {
    const FusedOperator* fused = FindFusedOperator(fusions, call.target());
    return fused ? fused->effects(call) : of_schema(call);
  };
  const auto run = [&](ir::Graph& target, bool in_subgraph) -> absl::StatusOr<bool> {
    std::vector<ir::Pass> passes;
    for (const Fusion& fusion : fusions) {
      if (!IsWanted(fusion, options, in_subgraph)) continue;
      passes.push_back(
          {std::string(fusion.name), [&](ir::Graph& each) { return fusion.pass(each, planning); }});
    }
    ABSL_ASSIGN_OR_RETURN(const std::vector<std::string> changed, ir::RunPasses(passes, target));
    return !changed.empty();
  };
  planning.plan = [&](ir::Graph& subgraph) { return run(subgraph, /*in_subgraph=*/true); };

  ir::Graph planned = graph.Clone();
  ABSL_RETURN_IF_ERROR(run(planned, /*in_subgraph=*/false).status());
  return planned;
}

}  // namespace regraft
