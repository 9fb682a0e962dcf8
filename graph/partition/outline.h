#ifndef REGRAFT_GRAPH_PARTITION_OUTLINE_H_
#define REGRAFT_GRAPH_PARTITION_OUTLINE_H_

#include <string>

#include "absl/status/statusor.h"
#include "regraft/graph/ir/graph.h"
#include "regraft/graph/partition/region.h"
#include "regraft/graph/passes/alias_analysis.h"

// Makes a region into one node, whose operands and outputs are the region's Boundary. Each function
// returns that node and invalidates the region. It fails, changing nothing, if the region is empty
// or not convex, or if gathering its nodes would move one past a write to memory that it uses.
namespace regraft::ir {

// A graph of its own that computes what the region does. The region's graph is not changed.
Graph ExtractSubgraph(const Region& region);

// Puts a call of the operator `target` in the region's place.
absl::StatusOr<Node*> ReplaceWithCall(Graph& graph, const Region& region, std::string target,
                                      const EffectsOracle& oracle);

// Moves the region into a subgraph that `higher_order.invoke_subgraph` runs.
absl::StatusOr<Node*> LiftOut(Graph& graph, const Region& region, const EffectsOracle& oracle);

}  // namespace regraft::ir

#endif  // REGRAFT_GRAPH_PARTITION_OUTLINE_H_
