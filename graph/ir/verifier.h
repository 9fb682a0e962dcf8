#ifndef REGRAFT_GRAPH_IR_VERIFIER_H_
#define REGRAFT_GRAPH_IR_VERIFIER_H_

#include "absl/status/status.h"
#include "regraft/graph/ir/graph.h"

namespace regraft::ir {

// Checks what passes and the executor rely on, in subgraphs too: each value is defined in the same
// graph before it is used, each kind of node has the right numbers of arguments and outputs, and
// the one output node comes last. It knows nothing of particular operators.
absl::Status Verify(const Graph& graph);

// Checks that a leaf has no children, and that a dict has one distinct key for each.
absl::Status Verify(const TreeSpec& spec);

}  // namespace regraft::ir

#endif  // REGRAFT_GRAPH_IR_VERIFIER_H_
