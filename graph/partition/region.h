#ifndef REGRAFT_GRAPH_PARTITION_REGION_H_
#define REGRAFT_GRAPH_PARTITION_REGION_H_

#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "regraft/graph/ir/graph.h"

namespace regraft::ir {

// Some of a graph's nodes, in the graph's order. Erasing one of them invalidates the region.
struct Region {
  ModuleCall call;  // The call that they were traced in, for a region found by module.
  std::vector<Node*> nodes;
};

// One region for each call of a module that `select` picks, in order of first node. Where picked
// modules nest, the outermost has the nodes.
std::vector<Region> PartitionByModule(Graph& graph,
                                      absl::FunctionRef<bool(const ModuleCall&)> select);

// Puts the nodes that `select` picks into as few regions as can each become one node without making
// a cycle. Inputs and the output are never picked.
std::vector<Region> PartitionByPredicate(Graph& graph, absl::FunctionRef<bool(const Node&)> select);

// The values that cross a region's edge, from the data flow: each once, in order.
struct Boundary {
  std::vector<Value*> operands;
  std::vector<Value*> results;
};
Boundary FindBoundary(const Region& region);

// The nodes outside `region` that depend on it and stand before its last node, in order.
std::vector<Node*> InterleavedDependents(const Region& region);

// Fails, naming the value, if a path leaves the region and comes back.
absl::Status CheckConvex(const Region& region);

}  // namespace regraft::ir

#endif  // REGRAFT_GRAPH_PARTITION_REGION_H_
