#ifndef REGRAFT_GRAPH_OPERATORS_FIND_OPERATOR_H_
#define REGRAFT_GRAPH_OPERATORS_FIND_OPERATOR_H_

#include <optional>
#include <string_view>

#include "ATen/core/dispatch/Dispatcher.h"
#include "regraft/graph/runtime/extensions.h"

namespace regraft {

// The dispatcher's operator for `namespace.name.overload`. Forbidden ones count as missing.
std::optional<c10::OperatorHandle> FindOperator(std::string_view name,
                                                const Extensions& extensions);

}  // namespace regraft

#endif  // REGRAFT_GRAPH_OPERATORS_FIND_OPERATOR_H_
