#ifndef REGRAFT_GRAPH_PASSES_PASS_H_
#define REGRAFT_GRAPH_PASSES_PASS_H_

#include <functional>
#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "regraft/graph/ir/graph.h"

namespace regraft::ir {

struct Pass {
  std::string name;
  // Says whether it changed the graph.
  std::function<absl::StatusOr<bool>(Graph&)> run;
};

// Runs the passes in order, except those named in `disabled`, and verifies the graph after each
// change. A name that is not theirs is an error, found before anything runs. Returns the names of
// the passes that changed something.
absl::StatusOr<std::vector<std::string>> RunPasses(absl::Span<const Pass> passes, Graph& graph,
                                                   absl::Span<const std::string> disabled = {});

// Calls `rewrite` on each node in order, those of subgraphs included, with the graph that holds it.
// It may insert nodes and erase the one it was given, and says whether it changed anything.
bool RewriteEachNode(Graph& graph, absl::FunctionRef<bool(Graph&, Node&)> rewrite);

}  // namespace regraft::ir

#endif  // REGRAFT_GRAPH_PASSES_PASS_H_
