#ifndef REGRAFT_GRAPH_OPERATORS_DISPATCHER_OPERATORS_H_
#define REGRAFT_GRAPH_OPERATORS_DISPATCHER_OPERATORS_H_

#include <string_view>

#include "absl/status/statusor.h"
#include "regraft/graph/ir/graph.h"
#include "regraft/graph/operators/kernel.h"
#include "regraft/graph/runtime/extensions.h"

// The operators of libtorch's dispatcher, named `namespace.name.overload`: all of ATen, and
// whatever the process has registered. Those that would reach outside the process count as missing.
namespace regraft {

bool IsDispatcherOperator(std::string_view name, const Extensions& extensions);

// Matches the arguments to the schema, fills in defaults and converts constants.
absl::StatusOr<Kernel> BindDispatcherOperator(const ir::Node& node, const Extensions& extensions);

// Whether `call` is of an operator of ATen's that draws no random numbers.
bool IsDeterministic(const ir::Node& call);

// Whether `call` draws some with the arguments that it has.
bool DrawsRandomNumbers(const ir::Node& call);

// Whether `call` can take tensors that are on such a device.
bool RunsOn(c10::DeviceType device, const ir::Node& call, const Extensions& extensions);

}  // namespace regraft

#endif  // REGRAFT_GRAPH_OPERATORS_DISPATCHER_OPERATORS_H_
