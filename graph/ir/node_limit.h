#ifndef REGRAFT_GRAPH_IR_NODE_LIMIT_H_
#define REGRAFT_GRAPH_IR_NODE_LIMIT_H_

#include <cstddef>

#include "absl/status/status.h"
#include "absl/strings/str_cat.h"

namespace regraft::ir {

inline constexpr size_t kMaxNodes = 1'000'000;

// For whatever reads a graph, to call before it builds that many nodes.
inline absl::Status CheckNodeCount(size_t count) {
  if (count <= kMaxNodes) return absl::OkStatus();
  return absl::ResourceExhaustedError(absl::StrCat(
      "the graph has more than ", kMaxNodes,
      " nodes; encapsulate its sparse modules, or export its loops as loops and not unrolled"));
}

}  // namespace regraft::ir

#endif  // REGRAFT_GRAPH_IR_NODE_LIMIT_H_
