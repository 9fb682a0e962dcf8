#include "regraft/swap/hazards.h"

#include <string_view>

#include "absl/strings/str_cat.h"
#include "regraft/graph/ir/describe.h"
#include "regraft/graph/operators/dispatcher_operators.h"
#include "regraft/graph/passes/copy_on_write.h"
#include "regraft/serialization/write_warning.h"

namespace regraft::swap {
namespace {

bool DropsNothing(const ir::Node& call) {
  const ir::Argument zero(0.0);
  return !call.argument("train").is_none() &&
         (call.argument("p") == zero || call.argument("dropout") == zero);
}

bool IsInTrainingMode(const ir::Node& call) {
  const auto is_set = [&](std::string_view name) {
    return call.argument(name) == ir::Argument(true);
  };
  const auto* rate = call.argument("dropout_p").As<double>();
  // Without running statistics, a batch norm uses the batch's in either mode.
  return is_set("train") || (rate && *rate > 0) ||
         ((is_set("training") || is_set("use_input_stats")) &&
          call.argument("running_mean").value());
}

}  // namespace

std::vector<std::string> WarnOfWrites(const ir::Graph& graph, const ir::AliasAnalysis& aliases) {
  std::vector<std::string> warnings;
  for (const std::string& name : ir::WrittenAttributes(graph, aliases)) WarnOfWrite(name, warnings);
  return warnings;
}

std::optional<std::string> WarnOfChance(const ir::Graph& graph) {
  for (const ir::Node* node : graph.Nodes()) {
    if (node->kind() != ir::NodeKind::kCall || DropsNothing(*node)) continue;
    if (IsInTrainingMode(*node)) {
      return absl::StrCat(ir::Describe(*node),
                          " was traced in training mode, so scores may be random or depend on the "
                          "batch; call model.eval() before exporting");
    }
    if (DrawsRandomNumbers(*node)) {
      return absl::StrCat(ir::Describe(*node),
                          " draws random numbers, so scores differ from call to call and from "
                          "Python's; if that is not meant, export the model without it");
    }
    for (const ir::Graph* subgraph : node->Subgraphs()) {
      if (std::optional<std::string> warning = WarnOfChance(*subgraph)) return warning;
    }
  }
  return std::nullopt;
}

}  // namespace regraft::swap
