#ifndef REGRAFT_SWAP_FILE_GRAPH_USES_H_
#define REGRAFT_SWAP_FILE_GRAPH_USES_H_

#include <set>
#include <string>

#include "regraft/graph/ir/graph.h"

namespace regraft::swap {

// What a graph and its subgraphs need of the module tree, by dotted name.
struct GraphUses {
  std::set<std::string> modules;
  std::set<std::string> weights;
  std::set<std::string> traced_tables;  // The weights in which a traced operator looks up ids.
  bool depends_on_strides = false;      // Whether an operator addresses a tensor's memory directly.
};

GraphUses FindUses(const ir::Graph& graph);

}  // namespace regraft::swap

#endif  // REGRAFT_SWAP_FILE_GRAPH_USES_H_
