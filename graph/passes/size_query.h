#ifndef REGRAFT_GRAPH_PASSES_SIZE_QUERY_H_
#define REGRAFT_GRAPH_PASSES_SIZE_QUERY_H_

#include "regraft/graph/ir/graph.h"

namespace regraft::ir {

// Whether the node reads only a tensor's shape, and none of its data.
inline bool IsSizeQuery(const Node& node) {
  return node.Calls("aten.sym_size.int") || node.Calls("aten.sym_numel.default") ||
         node.Calls("aten.sym_stride.int") || node.Calls("aten.sym_storage_offset.default");
}

}  // namespace regraft::ir

#endif  // REGRAFT_GRAPH_PASSES_SIZE_QUERY_H_
