#include "regraft/graph/batch/extent.h"

#include <algorithm>
#include <iterator>
#include <limits>
#include <utility>

namespace regraft::batch {
namespace {

constexpr size_t kMostTerms = 16;
constexpr size_t kHighestDegree = 16;

}  // namespace

Extent::Extent(int64_t constant) : Extent(Term(constant, {})) {}

Extent Extent::Symbol(std::string name) { return Term(1, {std::move(name)}); }

Extent Extent::Term(int64_t factor, const Symbols& symbols) {
  Extent term;
  term.terms_.emplace();
  term.Add(factor, symbols);
  return term;
}

void Extent::Add(int64_t factor, const Symbols& symbols) {
  if (!terms_) return;
  int64_t& sum = (*terms_)[symbols];
  // Without the least number, every factor can be negated.
  if (__builtin_add_overflow(sum, factor, &sum) || sum == std::numeric_limits<int64_t>::min() ||
      terms_->size() > kMostTerms || symbols.size() > kHighestDegree) {
    terms_.reset();
  } else if (sum == 0) {
    terms_->erase(symbols);
  }
}

std::optional<int64_t> Extent::constant() const {
  if (!terms_) return std::nullopt;
  if (terms_->empty()) return 0;
  const auto& [symbols, factor] = *terms_->rbegin();
  return symbols.empty() ? std::optional(factor) : std::nullopt;
}

Extent operator+(const Extent& a, const Extent& b) {
  if (!b.terms_) return {};
  Extent sum = a;
  for (const auto& [symbols, factor] : *b.terms_) sum.Add(factor, symbols);
  return sum;
}

Extent operator*(const Extent& a, const Extent& b) {
  if (!a.terms_ || !b.terms_) return {};
  Extent product = 0;
  for (const auto& [left, x] : *a.terms_) {
    for (const auto& [right, y] : *b.terms_) {
      Extent::Symbols symbols;
      std::ranges::merge(left, right, std::back_inserter(symbols));
      int64_t factor = 0;
      if (__builtin_mul_overflow(x, y, &factor)) return {};
      product.Add(factor, symbols);
    }
  }
  return product;
}

Extent operator/(const Extent& a, const Extent& b) {
  if (!b.terms_ || b.terms_->empty()) return {};
  const auto& [below, divisor] = *b.terms_->rbegin();
  Extent quotient = 0;
  for (Extent rest = a; rest != 0;) {
    if (!rest.terms_ || !quotient.terms_) return {};
    const auto& [above, factor] = *rest.terms_->rbegin();
    if (factor % divisor != 0 || !std::ranges::includes(above, below)) return {};
    Extent::Symbols symbols;
    std::ranges::set_difference(above, below, std::back_inserter(symbols));
    quotient.Add(factor / divisor, symbols);
    rest = rest + Extent::Term(-(factor / divisor), symbols) * b;
  }
  return quotient;
}

}  // namespace regraft::batch
