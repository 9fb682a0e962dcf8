#ifndef REGRAFT_GRAPH_IR_SIZE_EXPR_H_
#define REGRAFT_GRAPH_IR_SIZE_EXPR_H_

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/types/span.h"

namespace regraft::ir {

// An immutable integer expression over size symbols, such as `3*s0 + 1` or `s0 // 3 == s1`.
// Division and modulo follow Python, and conditions are 0 or 1. Whatever is linear in one symbol
// is kept in that form, so `(3*s0) // 3` is `s0`.
class SizeExpr {
 public:
  enum class Op { kAdd, kMul, kFloorDiv, kMod, kMin, kMax, kEq, kNe, kLt, kLe, kAnd, kOr };

  // `scale * symbol + offset`. A constant has no symbol and a scale of 0.
  struct Linear {
    int64_t scale = 0;
    std::string symbol;
    int64_t offset = 0;
    bool operator==(const Linear&) const = default;
  };

  // A size about which nothing is known. It prints as `?`.
  SizeExpr() = default;
  SizeExpr(int64_t constant);  // NOLINT(google-explicit-constructor)
  static SizeExpr Symbol(std::string name);

  // `op` folded over `operands` from the left. Unknown if any operand is, or on overflow.
  static SizeExpr Apply(Op op, std::vector<SizeExpr> operands);

  bool known() const { return linear_ || compound_; }
  const std::optional<Linear>& linear() const { return linear_; }
  std::optional<int64_t> constant() const;

  // The operator at the root and its operands, unless the expression is linear or unknown.
  std::optional<Op> op() const;
  absl::Span<const SizeExpr> operands() const;

  // Nothing if a symbol has no value, or on overflow or division by zero.
  std::optional<int64_t> Evaluate(
      absl::FunctionRef<std::optional<int64_t>(std::string_view)> value_of) const;

  void ForEachSymbol(absl::FunctionRef<void(const std::string&)> visit) const;

  // Python's syntax, which ParseSizeExpr reads back.
  std::string ToString() const;

  // Compares structure, so unknown sizes are equal.
  bool operator==(const SizeExpr& other) const;

 private:
  struct Compound;

  std::optional<Linear> linear_;
  std::shared_ptr<const Compound> compound_;
};

// Python's `a // b` and `a % b`. Nothing if `b` is 0 or the quotient overflows.
std::optional<int64_t> FloorDivide(int64_t a, int64_t b);
std::optional<int64_t> FloorModulo(int64_t a, int64_t b);

}  // namespace regraft::ir

#endif  // REGRAFT_GRAPH_IR_SIZE_EXPR_H_
