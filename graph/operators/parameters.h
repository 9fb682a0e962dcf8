#ifndef REGRAFT_GRAPH_OPERATORS_PARAMETERS_H_
#define REGRAFT_GRAPH_OPERATORS_PARAMETERS_H_

#include <cstddef>
#include <optional>

#include "ATen/core/function_schema.h"
#include "regraft/graph/ir/graph.h"

// A call's arguments, held against its operator's schema.
namespace regraft {

// Which of the schema's parameters the call's argument at `index` is for.
std::optional<size_t> ParameterOf(const ir::Node& call, size_t index,
                                  const c10::FunctionSchema& schema);

// Whether `call` changes what it gives for `parameter`, even where the schema does not say so.
bool WritesTo(const ir::Node& call, const c10::FunctionSchema& schema,
              const c10::Argument& parameter);

}  // namespace regraft

#endif  // REGRAFT_GRAPH_OPERATORS_PARAMETERS_H_
