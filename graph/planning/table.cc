#include "regraft/graph/planning/table.h"

#include "absl/base/no_destructor.h"
#include "regraft/graph/passes/private_writes.h"
#include "regraft/graph/planning/constants.h"
#include "regraft/graph/planning/duplicates.h"
#include "regraft/graph/planning/fusions/joins.h"
#include "regraft/graph/planning/fusions/layers.h"
#include "regraft/graph/planning/fusions/pairwise_dots.h"
#include "regraft/graph/planning/fusions/regions.h"
#include "regraft/graph/planning/fusions/shared_rows.h"
#include "regraft/graph/planning/placement.h"
#include "regraft/graph/planning/subgraphs.h"
#include "regraft/graph/tiles/optimize.h"

namespace regraft {

FusionTable Fusions() {
  using enum Fusion::For;
  static const absl::NoDestructor<std::vector<Fusion>> table({
      {"remove-writes",
       [](ir::Graph& graph, Planning& planning) {
         return ir::RemovePrivateWrites(graph, planning.effects);
       }},
      {"merge-duplicates", MergeDuplicates},
      {"fold-constants", FoldConstants, {}, kAnyDevice},
      {"fuse-pairwise-dots",
       FusePairwiseDots,
       {kPairwiseDotsOperator, GivesNewTensors, BindPairwiseDots}},
      {"fuse-regions",
       FuseRegions,
       {regions::kRegionOperator, GivesNewTensors, BindRegion, /*speaks_for_itself=*/true}},
      {"fuse-linear", FuseLinear, {kLayersOperator, GivesNewTensors, BindLayers}},
      {"chain-layers", ChainLayers},
      {"read-joins-in-place", ReadJoinsInPlace},
      {tiles::kShareWork,
       OutlineSharedRows,
       {kOnceIfSharedOperator, GivesNewTensors, BindOnceIfShared, /*speaks_for_itself=*/true,
        /*always_runs_body=*/true}},
      {"plan-subgraphs", PlanSubgraphs, {}, kAnyDevice},
      {"place-on-device",
       PlaceOnDevice,
       {kTransferOperator, ViewsFirstArgument, BindTransfer},
       kOtherDevices},
  });
  return *table;
}

std::vector<std::string_view> PlanningPassNames() {
  std::vector<std::string_view> names;
  for (const Fusion& fusion : Fusions()) {
    if (fusion.device != Fusion::For::kOtherDevices) names.push_back(fusion.name);
  }
  for (const tiles::Optimization& pass : tiles::kLayerOptimizations) names.push_back(pass.name);
  for (const tiles::Optimization& pass : tiles::kStepOptimizations) names.push_back(pass.name);
  return names;
}

}  // namespace regraft
