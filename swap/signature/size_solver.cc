#include "regraft/swap/signature/size_solver.h"

#include <algorithm>
#include <cstdlib>
#include <set>
#include <string_view>

#include "absl/strings/str_cat.h"

namespace regraft::swap {
namespace {

using ir::SizeExpr;
using Op = SizeExpr::Op;

constexpr int64_t kLargestExample = 4096;
constexpr int64_t kSearchBudget = 1 << 21;  // In characters of the expressions that are evaluated.

bool IsBinary(const SizeExpr& expr, Op op) {
  return expr.op() == op && expr.operands().size() == 2;
}

SizeExpr Minus(const SizeExpr& a, const SizeExpr& b) {
  return SizeExpr::Apply(Op::kAdd, {a, SizeExpr::Apply(Op::kMul, {b, -1})});
}

// `linear` with `value` in place of its symbol.
SizeExpr At(const SizeExpr::Linear& linear, const SizeExpr& value) {
  return SizeExpr::Apply(Op::kAdd,
                         {SizeExpr::Apply(Op::kMul, {value, linear.scale}), linear.offset});
}

// `a // k`, if `guard` says that it leaves no remainder: `a % k == 0` or `a == k * (a // k)`.
SizeExpr ExactQuotient(const SizeExpr& guard) {
  if (!IsBinary(guard, Op::kEq)) return {};
  for (const size_t side : {0, 1}) {
    const SizeExpr& one = guard.operands()[side];
    const SizeExpr& other = guard.operands()[1 - side];
    if (IsBinary(one, Op::kMod) && other == 0) {
      return SizeExpr::Apply(Op::kFloorDiv, {one.operands()[0], one.operands()[1]});
    }
    if (!IsBinary(one, Op::kMul)) continue;
    for (const size_t factor : {0, 1}) {
      SizeExpr quotient = SizeExpr::Apply(Op::kFloorDiv, {other, one.operands()[factor]});
      if (quotient == one.operands()[1 - factor]) return quotient;
    }
  }
  return {};
}

// Narrows the range of the symbol in `slack`, which must not be negative.
void Narrow(const SizeExpr& slack, SizeSolver::Ranges& ranges) {
  if (!IsVariable(slack)) return;
  const auto& [scale, symbol, offset] = *slack.linear();
  if (scale == INT64_MIN || offset == INT64_MIN) return;
  SizeSolver::Range& range = ranges[symbol];
  const int64_t bound = ir::FloorDivide(offset, std::abs(scale)).value_or(0);
  if (scale > 0) {
    range.min = std::max(range.min.value_or(INT64_MIN), -bound);
  } else {
    range.max = std::min(range.max.value_or(INT64_MAX), bound);
  }
}

int64_t Clamp(int64_t value, const SizeSolver::Range& range) {
  return std::min(std::max(value, range.min.value_or(value)), range.max.value_or(INT64_MAX));
}

}  // namespace

SizeExpr SizeSolver::NewSymbol() { return SizeExpr::Symbol(absl::StrCat("#", new_symbols_++)); }

// Without recursion, and shortening the chain as it goes, since a file may tie any number of sizes.
SizeExpr SizeSolver::ResolveSymbol(const std::string& symbol) {
  std::vector<SizeExpr*> chain;
  for (auto link = replacements_.find(symbol); link != replacements_.end();) {
    chain.push_back(&link->second);
    if (!IsVariable(link->second)) break;
    link = replacements_.find(link->second.linear()->symbol);
  }
  if (chain.empty()) return SizeExpr::Symbol(symbol);
  for (size_t i = chain.size() - 1; i > 0; --i) {
    *chain[i - 1] = At(*chain[i - 1]->linear(), *chain[i]);
  }
  return *chain[0];
}

SizeExpr SizeSolver::Resolve(const SizeExpr& size) {
  if (IsVariable(size)) return At(*size.linear(), ResolveSymbol(size.linear()->symbol));
  const std::optional<Op> op = size.op();
  if (!op) return size;
  std::vector<SizeExpr> operands;
  operands.reserve(size.operands().size());
  for (const SizeExpr& operand : size.operands()) operands.push_back(Resolve(operand));
  return SizeExpr::Apply(*op, std::move(operands));
}

bool SizeSolver::Eliminate(const SizeExpr& size, const SizeExpr& other) {
  if (!IsVariable(size) || !other.linear()) return false;
  const auto& [scale, symbol, offset] = *size.linear();
  SizeExpr value = SizeExpr::Apply(Op::kFloorDiv, {Minus(other, offset), scale});
  if (symbol == other.linear()->symbol || At(*size.linear(), value) != other) return false;
  replacements_.emplace(symbol, std::move(value));
  return true;
}

void SizeSolver::Equate(const SizeExpr& a, const SizeExpr& b) {
  const SizeExpr left = Resolve(a);
  const SizeExpr right = Resolve(b);
  if (!Eliminate(left, right)) Eliminate(right, left);
}

void SizeSolver::Divide(const SizeExpr& size, int64_t divisor) {
  if (divisor > 1) Eliminate(Resolve(size), SizeExpr::Apply(Op::kMul, {NewSymbol(), divisor}));
}

void SizeSolver::Require(absl::Span<const SizeExpr> guards, absl::Span<const SizeExpr> seen) {
  const size_t first = conditions_.size();
  for (const SizeExpr& guard : guards) {
    const auto parts = guard.op() == Op::kAnd ? guard.operands() : absl::MakeConstSpan(&guard, 1);
    conditions_.insert(conditions_.end(), parts.begin(), parts.end());
  }
  const auto added = absl::MakeConstSpan(conditions_).subspan(first);

  // A size is a multiple of another only if that other is seen somewhere, or an even batch would
  // count pairs.
  std::set<std::string> exact;
  std::vector<SizeExpr> quotients(seen.begin(), seen.end());
  for (const SizeExpr& guard : added) {
    exact.insert(ExactQuotient(guard).ToString());
    if (!IsBinary(guard, Op::kEq)) continue;
    quotients.insert(quotients.end(), guard.operands().begin(), guard.operands().end());
  }
  for (const SizeExpr& size : quotients) {
    if (!IsBinary(size, Op::kFloorDiv) || !exact.contains(size.ToString())) continue;
    Divide(size.operands()[0], size.operands()[1].constant().value_or(0));
  }

  // Twice, since one equation can make an earlier one linear.
  for (int round = 0; round < 2; ++round) {
    for (const SizeExpr& guard : added) {
      if (IsBinary(guard, Op::kEq)) Equate(guard.operands()[0], guard.operands()[1]);
    }
  }
  // Tracing spells a size of one as `size <= 1` too.
  for (const auto& [symbol, range] : Bounds()) {
    if (range.max && (range.max == range.min || range.max == 1)) {
      Equate(SizeExpr::Symbol(symbol), *range.max);
    }
  }
}

void SizeSolver::PreferEqual(const SizeExpr& size, const SizeExpr& other) {
  preferred_equal_.emplace_back(size, other);
}

void SizeSolver::PreferPositive(const SizeExpr& size) {
  if (!IsVariable(size)) return;
  const auto& [scale, symbol, offset] = *size.linear();
  if (scale != 1 || offset >= 0 || offset <= -kLargestExample) return;
  int64_t& least = preferred_least_[symbol];
  least = std::max(least, 1 - offset);
}

SizeSolver::Ranges SizeSolver::Bounds() {
  Ranges ranges;
  for (const SizeExpr& guard : conditions_) {
    if (!IsBinary(guard, Op::kLe) && !IsBinary(guard, Op::kLt)) continue;
    const SizeExpr gap = Minus(Resolve(guard.operands()[1]), Resolve(guard.operands()[0]));
    Narrow(Minus(gap, guard.op() == Op::kLt ? 1 : 0), ranges);
  }
  return ranges;
}

SizeSolver::Ranges SizeSolver::Solve(absl::Span<const std::string> symbols) {
  Ranges bounds = Bounds();
  Ranges wishes;
  for (const auto& [symbol, least] : preferred_least_) {
    Narrow(Minus(ResolveSymbol(symbol), least), wishes);
  }
  Ranges ranges;
  for (const std::string& symbol : symbols) {
    Range& range = ranges[symbol] = bounds[symbol];
    range.example = Clamp(std::max<int64_t>(wishes[symbol].min.value_or(1), 1), range);
  }
  FindExamples(ranges);
  return ranges;
}

// Raises all examples together until the conditions hold, each time with equal sizes and then with
// different ones. A symbol that should equal an expression follows it instead.
void SizeSolver::FindExamples(Ranges& ranges) {
  std::vector<SizeExpr> conditions;
  std::map<std::string, SizeExpr, std::less<>> leaders;
  const auto follow = [&](const SizeExpr& size, const SizeExpr& other) {
    if (IsVariable(size) && size.linear()->scale == 1 && size != other) {
      leaders.emplace(size.linear()->symbol, Minus(other, size.linear()->offset));
    }
  };
  for (const SizeExpr& guard : conditions_) {
    const SizeExpr& condition = conditions.emplace_back(Resolve(guard));
    if (!IsBinary(condition, Op::kEq)) continue;
    follow(condition.operands()[0], condition.operands()[1]);
    follow(condition.operands()[1], condition.operands()[0]);
  }
  for (const auto& [size, other] : preferred_equal_) follow(Resolve(size), Resolve(other));

  int64_t cost = std::ssize(ranges);
  for (const SizeExpr& condition : conditions) cost += std::ssize(condition.ToString());
  for (const auto& [symbol, leader] : leaders) cost += std::ssize(leader.ToString());
  const auto trial = [&](int64_t least, int64_t spread) {
    std::map<std::string_view, int64_t> values;
    for (const auto& [symbol, range] : ranges) {
      values[symbol] = Clamp(std::max(range.example, least), range);
      least += spread;
    }
    return values;
  };
  for (int64_t step = 0; step < 2 * kLargestExample && step * cost < kSearchBudget; ++step) {
    std::map<std::string_view, int64_t> values = trial(1 + step / 2, step % 2);
    const auto value_of = [&](std::string_view symbol) -> std::optional<int64_t> {
      const auto found = values.find(symbol);
      return found == values.end() ? std::nullopt : std::optional(found->second);
    };
    for (const auto& [symbol, leader] : leaders) {
      const auto range = ranges.find(symbol);
      const std::optional<int64_t> value = leader.Evaluate(value_of);
      if (range != ranges.end() && value >= 0) values[symbol] = Clamp(*value, range->second);
    }
    const auto fails = [&](const SizeExpr& guard) { return guard.Evaluate(value_of) == 0; };
    if (std::ranges::any_of(conditions, fails)) continue;
    for (auto& [symbol, range] : ranges) range.example = values[symbol];
    return;
  }
}

}  // namespace regraft::swap
