#include <iostream>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/status_macros.h"
#include "regraft/graph/ir/text.h"
#include "regraft/graph/picture/dot.h"
#include "regraft/swap/lowering/program_json.h"
#include "regraft/swap/modules/tables.h"
#include "regraft/swap/signature/derive.h"
#include "regraft/tools/cli/commands.h"
#include "regraft/tools/cli/load.h"
#include "regraft/tools/cli/model_summary.h"

namespace regraft::cli {
namespace {

picture::Contents TablesOf(const Program& program) {
  picture::Contents tables;
  for (const ir::Node* node : program.graph.Nodes()) {
    if (node->kind() != ir::NodeKind::kCallModule || tables.contains(node->target())) continue;
    std::vector<std::string>& names = tables[node->target()];
    for (const TableRef& table : ListTables(*program.root->Find(node->target())))
      names.push_back(table.config.name);
  }
  return tables;
}

}  // namespace

absl::Status Inspect(const LoadFlags& load, const InspectFlags& flags) {
  std::vector<std::string> missing_weights;
  ABSL_ASSIGN_OR_RETURN(const Model model, LoadToLookAt(load, missing_weights));
  const Program& program = model.module().program();
  if (flags.graph_json) {
    ABSL_ASSIGN_OR_RETURN(const std::string json, ToGraphJson(program));
    std::cout << json << '\n';
  } else if (flags.graph || flags.dot) {
    const ir::Graph graph = swap::WithNamedSizes(program.graph, program.interface);
    std::cout << (flags.dot ? picture::ToDot(picture::Survey(graph, program.interface.inputs,
                                                             TablesOf(program)))
                            : ir::Print(graph, {.module_stacks = false}));
  } else {
    ABSL_ASSIGN_OR_RETURN(ModelSummary summary, Summarize(model));
    summary.missing_weights = std::move(missing_weights);
    std::cout << (flags.json ? ToJson(summary) + '\n' : ToText(summary));
  }
  return absl::OkStatus();
}

}  // namespace regraft::cli
