#ifndef REGRAFT_GRAPH_RUNTIME_FIND_OPERATOR_H_
#define REGRAFT_GRAPH_RUNTIME_FIND_OPERATOR_H_

#include <cstddef>
#include <optional>
#include <string_view>

#include "ATen/core/dispatch/Dispatcher.h"
#include "regraft/graph/ir/graph.h"
#include "regraft/graph/runtime/extensions.h"

// From the IR's names to the dispatcher's operators and their parameters.
namespace regraft {

// Whether the operator reaches files, the terminal, the network or the process's own machinery, or
// reads memory that nothing has checked.
bool IsForbiddenOperator(std::string_view name);

// `name` is `namespace.name.overload`. Forbidden operators count as missing.
std::optional<c10::OperatorHandle> FindOperator(std::string_view name,
                                                const Extensions& extensions);

// Which of the schema's parameters the node's argument at `index` is for.
std::optional<size_t> ParameterOf(const ir::Node& node, size_t index,
                                  const c10::FunctionSchema& schema);

// Whether `call` changes what it gives for `parameter`, even where the schema does not say so.
bool WritesTo(const ir::Node& call, const c10::FunctionSchema& schema,
              const c10::Argument& parameter);

}  // namespace regraft

#endif  // REGRAFT_GRAPH_RUNTIME_FIND_OPERATOR_H_
