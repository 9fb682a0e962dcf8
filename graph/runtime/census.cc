#include "regraft/graph/runtime/census.h"

#include <algorithm>

#include "absl/status/status_macros.h"
#include "regraft/graph/ir/describe.h"
#include "regraft/graph/planning/at_load.h"
#include "regraft/graph/planning/fusions/regions.h"
#include "regraft/graph/planning/placement.h"
#include "regraft/graph/planning/planning.h"
#include "regraft/graph/planning/table.h"

namespace regraft {
namespace {

bool WorksOnTensors(const ir::Node& node) {
  const auto is_tensor = [](const ir::Value* value) { return value->type().is_tensor(); };
  return node.kind() == ir::NodeKind::kCall && !node.lowering_info().contains(kAtLoad) &&
         !node.Calls(kTransferOperator) && std::ranges::any_of(node.outputs(), is_tensor);
}

void Count(const ir::Graph& graph, const Extensions& extensions, bool in_region, Census& census) {
  for (const ir::Node* node : graph.Nodes()) {
    for (const ir::Graph* subgraph : node->Subgraphs())
      Count(*subgraph, extensions, in_region || node->Calls(regions::kRegionOperator), census);
    if (!node->Subgraphs().empty() || !WorksOnTensors(*node)) continue;
    const std::string& op = node->target();
    const size_t dot = op.find('.');
    // An extension's operators are Regraft's versions of another library's.
    const bool is_native = in_region || FindFusedOperator(Fusions(), op) ||
                           extensions.operator_namespaces.contains(op.substr(0, dot));
    Census::Calls& calls =
        (is_native ? census.native : census.libtorch)[op.substr(0, op.find('.', dot + 1))];
    ++calls.count;
    calls.modules.insert(ir::ModulePathOf(*node));
  }
}

}  // namespace

absl::StatusOr<Census> TakeCensus(const GraphModule& module, const Extensions& extensions) {
  const Program& program = module.program();
  ABSL_ASSIGN_OR_RETURN(const ir::Graph planned, PlanGraph(program.graph, Fusions(), extensions,
                                                           module.options(), program.root.get()));
  Census census;
  Count(planned, extensions, /*in_region=*/false, census);
  return census;
}

}  // namespace regraft
