#ifndef REGRAFT_GRAPH_IR_SIZE_PARSER_H_
#define REGRAFT_GRAPH_IR_SIZE_PARSER_H_

#include <string_view>

#include "absl/status/statusor.h"
#include "regraft/graph/ir/scanner.h"
#include "regraft/graph/ir/size_expr.h"

namespace regraft::ir {

// Parses integer arithmetic and comparisons, both as Python writes them, `3*s0 + 1`, and as sympy
// does, `Add(Mul(Integer(3), Symbol('s0', integer=True)), Integer(1))`. A function that SizeExpr
// cannot express gives an unknown size. Nothing is evaluated.
absl::StatusOr<SizeExpr> ParseSizeExpr(std::string_view text);

// The same, stopping at the first token that is not part of the expression.
absl::StatusOr<SizeExpr> ParseSizeExpr(Scanner& scanner);

}  // namespace regraft::ir

#endif  // REGRAFT_GRAPH_IR_SIZE_PARSER_H_
