#include "regraft/graph/ir/size_expr.h"

#include <algorithm>
#include <limits>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"

namespace regraft::ir {

struct SizeExpr::Compound {
  Op op;
  std::vector<SizeExpr> operands;
  bool operator==(const Compound&) const = default;
};

namespace {

using Op = SizeExpr::Op;
using Linear = SizeExpr::Linear;

std::optional<int64_t> Compute(Op op, int64_t a, int64_t b) {
  int64_t result = 0;
  switch (op) {
    case Op::kAdd:
      return __builtin_add_overflow(a, b, &result) ? std::nullopt : std::optional(result);
    case Op::kMul:
      return __builtin_mul_overflow(a, b, &result) ? std::nullopt : std::optional(result);
    case Op::kFloorDiv:
      return FloorDivide(a, b);
    case Op::kMod:
      return FloorModulo(a, b);
    case Op::kMin:
      return std::min(a, b);
    case Op::kMax:
      return std::max(a, b);
    case Op::kEq:
      return a == b;
    case Op::kNe:
      return a != b;
    case Op::kLt:
      return a < b;
    case Op::kLe:
      return a <= b;
    case Op::kAnd:
      return a && b;
    case Op::kOr:
      return a || b;
  }
  return std::nullopt;
}

std::optional<Linear> MakeLinear(std::optional<int64_t> scale, const std::string& symbol,
                                 std::optional<int64_t> offset) {
  if (!scale || !offset) return std::nullopt;
  return Linear{*scale, *scale == 0 ? "" : symbol, *offset};
}

// `a op b`, if that is linear.
std::optional<Linear> Combine(Op op, const Linear& a, const Linear& b) {
  if (a.scale == 0 && b.scale == 0) return MakeLinear(0, "", Compute(op, a.offset, b.offset));
  if (a.scale == 0 && (op == Op::kAdd || op == Op::kMul)) return Combine(op, b, a);
  const bool by_constant = b.scale == 0;
  const bool divides = by_constant && FloorModulo(a.scale, b.offset) == 0;
  if (op == Op::kAdd && (by_constant || a.symbol == b.symbol)) {
    return MakeLinear(Compute(op, a.scale, b.scale), a.symbol, Compute(op, a.offset, b.offset));
  }
  if ((op == Op::kMul && by_constant) || (op == Op::kFloorDiv && divides)) {
    return MakeLinear(Compute(op, a.scale, b.offset), a.symbol, Compute(op, a.offset, b.offset));
  }
  if (op == Op::kMod && divides) return MakeLinear(0, "", Compute(op, a.offset, b.offset));
  if (op == Op::kEq && a == b) return Linear{.offset = 1};
  return std::nullopt;
}

std::string LinearToString(const Linear& linear) {
  if (linear.scale == 0) return absl::StrCat(linear.offset);
  return absl::StrCat(linear.scale == 1 ? "" : absl::StrCat(linear.scale, "*"), linear.symbol,
                      linear.offset == 0 ? "" : absl::StrCat(" + ", linear.offset));
}

// In the order of `Op`.
constexpr std::string_view kSpellings[] = {" + ",  "*",    " // ", " % ",  "min",   "max",
                                           " == ", " != ", " < ",  " <= ", " and ", " or "};

}  // namespace

SizeExpr::SizeExpr(int64_t constant) : linear_(Linear{.offset = constant}) {}

SizeExpr SizeExpr::Symbol(std::string name) {
  SizeExpr expr;
  expr.linear_ = Linear{1, std::move(name), 0};
  return expr;
}

SizeExpr SizeExpr::Apply(Op op, std::vector<SizeExpr> operands) {
  SizeExpr result;
  if (operands.empty() || !std::ranges::all_of(operands, &SizeExpr::known)) return result;
  if (operands.size() == 1) return operands[0];
  result.linear_ = operands[0].linear_;
  for (size_t i = 1; i < operands.size() && result.linear_; ++i) {
    const std::optional<Linear>& next = operands[i].linear_;
    result.linear_ = next ? Combine(op, *result.linear_, *next) : std::nullopt;
  }
  const bool all_constant =
      std::ranges::all_of(operands, [](const SizeExpr& e) { return e.constant().has_value(); });
  if (!result.linear_ && !all_constant) {
    result.compound_ = std::make_shared<const Compound>(Compound{op, std::move(operands)});
  }
  return result;
}

std::optional<int64_t> SizeExpr::constant() const {
  return linear_ && linear_->scale == 0 ? std::optional(linear_->offset) : std::nullopt;
}

std::optional<Op> SizeExpr::op() const {
  return compound_ ? std::optional(compound_->op) : std::nullopt;
}

absl::Span<const SizeExpr> SizeExpr::operands() const {
  return compound_ ? absl::MakeConstSpan(compound_->operands) : absl::Span<const SizeExpr>();
}

std::optional<int64_t> SizeExpr::Evaluate(
    absl::FunctionRef<std::optional<int64_t>(std::string_view)> value_of) const {
  if (linear_) {
    std::optional<int64_t> value = linear_->scale == 0 ? 0 : value_of(linear_->symbol);
    if (value) value = Compute(Op::kMul, linear_->scale, *value);
    return value ? Compute(Op::kAdd, *value, linear_->offset) : std::nullopt;
  }
  if (!compound_) return std::nullopt;
  std::optional<int64_t> result = operands()[0].Evaluate(value_of);
  for (const SizeExpr& operand : operands().subspan(1)) {
    if (compound_->op == Op::kOr && result == 1) break;
    const std::optional<int64_t> next = operand.Evaluate(value_of);
    if (!result || !next) return std::nullopt;
    result = Compute(compound_->op, *result, *next);
  }
  return result;
}

void SizeExpr::ForEachSymbol(absl::FunctionRef<void(const std::string&)> visit) const {
  if (linear_ && linear_->scale != 0) visit(linear_->symbol);
  for (const SizeExpr& operand : operands()) operand.ForEachSymbol(visit);
}

std::string SizeExpr::ToString() const {
  if (linear_) return LinearToString(*linear_);
  if (!compound_) return "?";
  const std::string_view spelling = kSpellings[static_cast<int>(compound_->op)];
  const bool is_function = compound_->op == Op::kMin || compound_->op == Op::kMax;
  const std::string text =
      absl::StrJoin(operands(), is_function ? ", " : spelling, [&](std::string* out, auto& part) {
        const std::string inner = part.ToString();
        const bool bare = is_function || inner.find_first_of(" *") == std::string::npos;
        absl::StrAppend(out, bare ? "" : "(", inner, bare ? "" : ")");
      });
  return is_function ? absl::StrCat(spelling, "(", text, ")") : text;
}

bool SizeExpr::operator==(const SizeExpr& other) const {
  if (compound_ && other.compound_) return *compound_ == *other.compound_;
  return compound_ == other.compound_ && linear_ == other.linear_;
}

std::optional<int64_t> FloorDivide(int64_t a, int64_t b) {
  if (b == 0 || (b == -1 && a == std::numeric_limits<int64_t>::min())) return std::nullopt;
  return a / b - (a % b != 0 && (a < 0) != (b < 0));
}

std::optional<int64_t> FloorModulo(int64_t a, int64_t b) {
  if (b == 0) return std::nullopt;
  const int64_t rest = b == -1 ? 0 : a % b;
  return rest != 0 && (rest < 0) != (b < 0) ? rest + b : rest;
}

}  // namespace regraft::ir
