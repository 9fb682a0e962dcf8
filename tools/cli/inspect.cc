#include <iostream>

#include "absl/status/status_macros.h"
#include "regraft/graph/ir/dot.h"
#include "regraft/graph/ir/text.h"
#include "regraft/swap/lowering/program_json.h"
#include "regraft/tools/cli/commands.h"
#include "regraft/tools/cli/load.h"
#include "regraft/tools/cli/model_summary.h"

namespace regraft::cli {

absl::Status Inspect(const LoadFlags& load, const InspectFlags& flags) {
  ABSL_ASSIGN_OR_RETURN(const Model model, Load(load, NoStore()));
  const ir::Graph& graph = model.module().program().graph;
  if (flags.graph) {
    std::cout << ir::Print(graph, {.module_stacks = false});
  } else if (flags.graph_json) {
    ABSL_ASSIGN_OR_RETURN(const std::string json, ToGraphJson(model.module().program()));
    std::cout << json << '\n';
  } else if (flags.dot) {
    std::cout << ir::ToDot(graph);
  } else if (flags.json) {
    std::cout << ToJson(Summarize(model)) << '\n';
  } else {
    std::cout << ToText(Summarize(model));
  }
  return absl::OkStatus();
}

}  // namespace regraft::cli
