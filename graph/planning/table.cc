#include "regraft/graph/planning/table.h"

#include "absl/base/no_destructor.h"
#include "regraft/graph/planning/constants.h"
#include "regraft/graph/planning/fusions/joins.h"
#include "regraft/graph/planning/fusions/layers.h"
#include "regraft/graph/planning/fusions/pairwise_dots.h"
#include "regraft/graph/planning/placement.h"
#include "regraft/graph/planning/subgraphs.h"

namespace regraft {

FusionTable Fusions() {
  using enum Fusion::For;
  static const absl::NoDestructor<std::vector<Fusion>> table({
      {"fold-constants", FoldConstants, {}, kAnyDevice},
      {"fuse-linear", FuseLinear, {kLayersOperator, GivesNewTensors, BindLayers}},
      {"chain-layers", ChainLayers},
      {"fuse-pairwise-dots",
       FusePairwiseDots,
       {kPairwiseDotsOperator, GivesNewTensors, BindPairwiseDots}},
      {"read-joins-in-place", ReadJoinsInPlace},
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
  return names;
}

}  // namespace regraft
