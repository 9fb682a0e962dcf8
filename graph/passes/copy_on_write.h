#ifndef REGRAFT_GRAPH_PASSES_COPY_ON_WRITE_H_
#define REGRAFT_GRAPH_PASSES_COPY_ON_WRITE_H_

#include <string>
#include <vector>

#include "regraft/graph/ir/graph.h"
#include "regraft/graph/passes/alias_analysis.h"

namespace regraft::ir {

// Makes the graph work on its own copy of each input and weight that it may write to, and return a
// copy of whatever may be a view of a weight. Afterwards a call changes nothing outside itself.
bool CopyBeforeWriting(Graph& graph, const EffectsOracle& oracle);

// The names of the weights that the graph may write to.
std::vector<std::string> WrittenAttributes(const Graph& graph, const AliasAnalysis& aliases);

}  // namespace regraft::ir

#endif  // REGRAFT_GRAPH_PASSES_COPY_ON_WRITE_H_
