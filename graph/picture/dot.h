#ifndef REGRAFT_GRAPH_PICTURE_DOT_H_
#define REGRAFT_GRAPH_PICTURE_DOT_H_

#include <string>

#include "regraft/graph/ir/graph.h"

namespace regraft::picture {

// The graph's Overview in Graphviz's language. `inputs` has a leaf for each of the graph's inputs.
std::string ToDot(const ir::Graph& graph, const ir::TreeSpec& inputs);

}  // namespace regraft::picture

#endif  // REGRAFT_GRAPH_PICTURE_DOT_H_
