// For passes that keep a tensor's entries but may change its strides.

#ifndef REGRAFT_GRAPH_PASSES_STRIDES_H_
#define REGRAFT_GRAPH_PASSES_STRIDES_H_

#include "absl/container/flat_hash_set.h"
#include "regraft/graph/ir/graph.h"
#include "regraft/graph/passes/alias_analysis.h"

namespace regraft::ir {

// Whether other strides could change a result. They show to a call that reads them, and to a write
// after a `reshape` or a `contiguous`, which gives a view or a copy by its operand's strides. The
// writes of `ignored` do not count.
bool DependsOnStrides(const Graph& graph, const AliasAnalysis& aliases,
                      const absl::flat_hash_set<const Node*>& ignored = {});

// Makes each `view` a `reshape`, which takes any strides.
void AllowAnyStrides(Graph& graph);

}  // namespace regraft::ir

#endif  // REGRAFT_GRAPH_PASSES_STRIDES_H_
