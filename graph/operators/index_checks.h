#ifndef REGRAFT_GRAPH_OPERATORS_INDEX_CHECKS_H_
#define REGRAFT_GRAPH_OPERATORS_INDEX_CHECKS_H_

#include "ATen/core/ivalue.h"
#include "absl/status/status.h"
#include "absl/types/span.h"
#include "regraft/graph/ir/graph.h"

// Ids and offsets may come straight from a request, and some of libtorch's operators take them on
// trust: they read outside their tensors, or on a GPU trap.
namespace regraft {

// Takes all of a call's arguments, in the schema's order. It may cut off ids that are in no bag.
using IndexCheck = absl::Status (*)(absl::Span<c10::IValue> arguments);

// What must pass before `call` is made. Null for most.
IndexCheck FindIndexCheck(const ir::Node& call);

}  // namespace regraft

#endif  // REGRAFT_GRAPH_OPERATORS_INDEX_CHECKS_H_
