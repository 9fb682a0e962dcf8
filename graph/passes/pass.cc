#include "regraft/graph/passes/pass.h"

#include <algorithm>

#include "absl/algorithm/container.h"
#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "regraft/graph/ir/verifier.h"

namespace regraft::ir {

absl::StatusOr<std::vector<std::string>> RunPasses(absl::Span<const Pass> passes, Graph& graph,
                                                   absl::Span<const std::string> disabled) {
  std::vector<std::string_view> known;
  for (const Pass& pass : passes) known.push_back(pass.name);
  for (const std::string& name : disabled) {
    if (absl::c_linear_search(known, name)) continue;
    return absl::InvalidArgumentError(
        absl::StrCat("there is no pass '", name, "'; the passes are ", absl::StrJoin(known, ", ")));
  }
  std::vector<std::string> changed;
  for (const Pass& pass : passes) {
    if (absl::c_linear_search(disabled, pass.name)) continue;
    ABSL_ASSIGN_OR_RETURN(const bool did_change, pass.run(graph));
    if (!did_change) continue;
    ABSL_RETURN_IF_ERROR(Verify(graph)).SetPrepend() << "after the pass " << pass.name << ": ";
    changed.push_back(pass.name);
  }
  return changed;
}

bool RewriteEachNode(Graph& graph, absl::FunctionRef<bool(Graph&, Node&)> rewrite) {
  bool changed = false;
  for (Node* node : graph.Nodes()) {
    for (Graph* subgraph : node->Subgraphs()) changed |= RewriteEachNode(*subgraph, rewrite);
    changed |= rewrite(graph, *node);
  }
  return changed;
}

}  // namespace regraft::ir
