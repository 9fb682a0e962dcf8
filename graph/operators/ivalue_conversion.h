#ifndef REGRAFT_GRAPH_OPERATORS_IVALUE_CONVERSION_H_
#define REGRAFT_GRAPH_OPERATORS_IVALUE_CONVERSION_H_

#include "ATen/core/function_schema.h"
#include "ATen/core/ivalue.h"
#include "absl/status/statusor.h"
#include "regraft/graph/runtime/value.h"

namespace regraft {

// `value` as the dispatcher wants it for `parameter`, with the conversions that Python makes: a
// number for a tensor, an int for a float, one int for a list of them. A string names a dtype,
// layout or memory format. Every device is the CPU.
absl::StatusOr<c10::IValue> ToIValue(const Value& value, const c10::Argument& parameter);

// Appends an operator's result, or each item if it is a list.
void AppendResult(c10::IValue result, Value::List& values);

}  // namespace regraft

#endif  // REGRAFT_GRAPH_OPERATORS_IVALUE_CONVERSION_H_
