#ifndef REGRAFT_GRAPH_IR_DOT_H_
#define REGRAFT_GRAPH_IR_DOT_H_

#include <string>

#include "regraft/graph/ir/graph.h"

namespace regraft::ir {

// The graph in Graphviz's language. Each module call is boxed together with the unflatten and
// flatten nodes that serve it.
std::string ToDot(const Graph& graph);

}  // namespace regraft::ir

#endif  // REGRAFT_GRAPH_IR_DOT_H_
