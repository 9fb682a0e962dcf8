#include "regraft/serialization/pt2/tracing_guards.h"

#include <algorithm>
#include <map>
#include <numeric>
#include <optional>
#include <random>
#include <ranges>
#include <string_view>
#include <utility>

#include "absl/container/flat_hash_set.h"

namespace regraft::pt2 {
namespace {

using ir::SizeExpr;
using Op = SizeExpr::Op;
using Texts = absl::flat_hash_set<std::string>;
using SizesByText = std::map<std::string, SizeExpr>;

constexpr int64_t kLeastTraced = 2;
constexpr int64_t kHuge = int64_t{1} << 31;

// `size` with `value` for `symbol`, and the least that tracing allows for any other.
int64_t At(const SizeExpr& size, std::string_view symbol, int64_t value) {
  return size.Evaluate([&](std::string_view name) { return name == symbol ? value : kLeastTraced; })
      .value_or(0);
}

// The least value of `symbol` at which `size` reaches `goal`, or 0 if it never does.
int64_t LeastFor(const SizeExpr& size, std::string_view symbol, int64_t goal) {
  if (At(size, symbol, kHuge) < goal) return 0;
  return *std::ranges::partition_point(std::views::iota(int64_t{0}, kHuge + 1), [&](int64_t value) {
    return At(size, symbol, value) < goal;
  });
}

// The expressions that were 1 in the trace, such as the batch of one user beside many candidates.
Texts FindOnes(absl::Span<const SizeExpr> guards) {
  Texts ones;
  for (const SizeExpr& guard : guards) {
    const absl::Span<const SizeExpr> sides = guard.operands();
    if (sides.size() != 2) continue;
    if (guard.op() == Op::kEq && sides[0] == 1) ones.insert(sides[1].ToString());
    if (((guard.op() == Op::kEq || guard.op() == Op::kLe) && sides[1] == 1) ||
        (guard.op() == Op::kLt && sides[1] == 2)) {
      ones.insert(sides[0].ToString());
    }
  }
  return ones;
}

SizeExpr WithOnes(const SizeExpr& expr, const Texts& ones) {
  if (!ones.empty() && ones.contains(expr.ToString())) return 1;
  const std::optional<Op> op = expr.op();
  if (!op) return expr;
  std::vector<SizeExpr> operands;
  for (const SizeExpr& operand : expr.operands()) operands.push_back(WithOnes(operand, ones));
  return SizeExpr::Apply(*op, std::move(operands));
}

// Whether `guard` only says that some view of the graph changes a size: `a != b` or `a % b != 0`.
bool OnlyTellsOfAView(const SizeExpr& guard, const TracedSizes& sizes) {
  if (guard.op() != Op::kNe || guard.operands().size() != 2) return false;
  const SizeExpr& a = guard.operands()[0];
  const SizeExpr& b = guard.operands()[1];
  if (a.op() == Op::kMod && b == 0) return sizes.Reshapes(a.operands()[0], a.operands()[1]);
  return sizes.Reshapes(a, b) || sizes.Resizes(a, b);
}

// The greatest constant that can be taken out of `expr`: 4 of `4*s - 8`.
int64_t CommonFactor(const SizeExpr& expr) {
  const auto fit = [](int64_t number) { return number > -kHuge && number < kHuge ? number : 1; };
  if (const auto& linear = expr.linear()) return std::gcd(fit(linear->scale), fit(linear->offset));
  const bool is_sum = expr.op() == Op::kAdd;
  if (!is_sum && expr.op() != Op::kMul) return 1;
  int64_t factor = is_sum ? 0 : 1;
  for (const SizeExpr& operand : expr.operands()) {
    factor = is_sum ? std::gcd(factor, CommonFactor(operand)) : fit(factor * CommonFactor(operand));
  }
  return factor;
}

// Adds the parts of `expr` that are sizes, each without its constant factor.
void FindSizes(const SizeExpr& expr, const TracedSizes& sizes, SizesByText& found) {
  const auto add = [&](const SizeExpr& part) {
    if (!sizes.Has(part)) return;
    const int64_t factor = CommonFactor(part);
    const SizeExpr size = factor > 1 ? SizeExpr::Apply(Op::kFloorDiv, {part, factor}) : part;
    found.emplace(size.ToString(), size);
  };
  if (expr.constant()) return;
  if (const auto& linear = expr.linear()) add(SizeExpr::Symbol(linear->symbol));
  // A product is 0 or 1 only if a factor is, and a condition is no size.
  if (expr.op() != Op::kMul && expr.op() < Op::kEq) add(expr);
  for (const SizeExpr& operand : expr.operands()) FindSizes(operand, sizes, found);
}

// Whether `guard` seems to hold wherever all `sizes` are 2 or more. It is tried where they are
// least, close by and far out, which is where bounds and remainders fail.
bool HoldsForLargerSizes(const SizeExpr& guard, const SizesByText& sizes) {
  constexpr int kTrials = 200;
  constexpr int64_t kFactors[] = {1, 1, 1, 2, 3, 5, 16, 1 << 10, 1 << 20};
  struct Symbol {
    int64_t least = 0;
    int64_t value = 0;
  };
  std::map<std::string, Symbol, std::less<>> symbols;
  guard.ForEachSymbol([&](const std::string& name) { symbols[name]; });
  for (const SizeExpr& size : std::views::values(sizes)) {
    size.ForEachSymbol([&](const std::string& name) {
      symbols[name].least = std::max(symbols[name].least, LeastFor(size, name, kLeastTraced));
    });
  }
  const auto value_of = [&](std::string_view name) { return symbols.find(name)->second.value; };
  const auto is_larger = [&](const SizeExpr& size) {
    return size.Evaluate(value_of) >= kLeastTraced;
  };

  std::minstd_rand random;
  bool has_held = false;
  for (int trial = 0; trial < kTrials; ++trial) {
    for (auto& [least, value] : std::views::values(symbols)) {
      const int64_t factor = kFactors[random() % std::size(kFactors)];
      value = trial == 0 ? least : least * factor + static_cast<int64_t>(random() % 4);
    }
    if (!std::ranges::all_of(std::views::values(sizes), is_larger)) continue;
    const std::optional<int64_t> holds = guard.Evaluate(value_of);
    if (holds == 0) return false;
    has_held |= holds.has_value();
  }
  return has_held;
}

SizeExpr Relax(const SizeExpr& guard, const Texts& ones, const TracedSizes& sizes) {
  const SizeExpr as_traced = WithOnes(guard, ones);
  if (OnlyTellsOfAView(guard, sizes) || OnlyTellsOfAView(as_traced, sizes)) return 1;
  SizesByText found;
  FindSizes(as_traced, sizes, found);
  if (found.empty() || !HoldsForLargerSizes(as_traced, found)) return guard;
  // The guard stays, since trials prove nothing about the sizes that they left out.
  std::vector<SizeExpr> either = {guard};
  for (const SizeExpr& size : std::views::values(found)) {
    for (const int64_t small : {0, 1}) either.push_back(SizeExpr::Apply(Op::kEq, {size, small}));
  }
  return SizeExpr::Apply(Op::kOr, std::move(either));
}

}  // namespace

std::vector<SizeExpr> RelaxGuards(absl::Span<const SizeExpr> guards, const TracedSizes& sizes) {
  const Texts ones = FindOnes(guards);
  std::vector<SizeExpr> relaxed;
  for (const SizeExpr& guard : guards) relaxed.push_back(Relax(guard, ones, sizes));
  return relaxed;
}

SizeExpr RelaxLowerBound(const std::string& symbol, int64_t least, const TracedSizes& sizes) {
  bool is_from_tracing = false;
  int64_t needed = 0;
  for (const SizeExpr& size : sizes.With(symbol)) {
    is_from_tracing |= least <= std::max(kLeastTraced, LeastFor(size, symbol, kLeastTraced));
    needed = std::max(needed, LeastFor(size, symbol, 0));
  }
  // A size that is negative only for a symbol of 0 or 1 comes from a slice, which is then empty.
  if (is_from_tracing && needed <= kLeastTraced) return 1;
  return SizeExpr::Apply(
      Op::kLe, {is_from_tracing ? std::min(needed, least) : least, SizeExpr::Symbol(symbol)});
}

}  // namespace regraft::pt2
