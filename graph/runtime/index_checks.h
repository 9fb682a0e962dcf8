#ifndef REGRAFT_GRAPH_RUNTIME_INDEX_CHECKS_H_
#define REGRAFT_GRAPH_RUNTIME_INDEX_CHECKS_H_

#include <string_view>

#include "ATen/core/ivalue.h"
#include "absl/status/status.h"
#include "absl/types/span.h"

// Ids and offsets may come straight from a request, and some of libtorch's operators take them on
// trust: they read outside their tensors, or on a GPU trap.
namespace regraft {

// Takes all of a call's arguments, in the schema's order. It may cut off ids that are in no bag.
using IndexCheck = absl::Status (*)(absl::Span<c10::IValue> arguments);

// What must pass before an operator such as "aten::embedding" is called. Null for most.
IndexCheck FindIndexCheck(std::string_view operator_name);

}  // namespace regraft

#endif  // REGRAFT_GRAPH_RUNTIME_INDEX_CHECKS_H_
