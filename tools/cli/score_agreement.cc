#include "regraft/tools/cli/score_agreement.h"

#include <numeric>
#include <utility>
#include <vector>

#include "regraft/swap/verify/answer_difference.h"

namespace regraft::cli {
namespace {

using Scores = absl::Span<const double>;

struct Ranking {
  explicit Ranking(Scores scores) : best_first(scores.size()), ranks(scores.size()) {
    const auto key = [&](size_t item) {
      return std::isnan(scores[item]) ? std::pair(true, 0.0) : std::pair(false, -scores[item]);
    };
    std::iota(best_first.begin(), best_first.end(), 0);
    std::ranges::sort(best_first, {}, [&](size_t item) { return std::pair(key(item), item); });
    for (size_t begin = 0, end = 0; begin < scores.size(); begin = end) {
      while (end < scores.size() && key(best_first[end]) == key(best_first[begin])) ++end;
      const double rank =
          (static_cast<double>(begin + end) - static_cast<double>(scores.size())) / 2;
      for (size_t place = begin; place < end; ++place) ranks[best_first[place]] = rank;
    }
  }

  std::vector<size_t> best_first;
  std::vector<double> ranks;  // For each item. The best has the lowest, and their mean is 0.
};

double Correlation(const Ranking& a, const Ranking& b) {
  const auto dot = [](const Ranking& left, const Ranking& right) {
    return std::inner_product(left.ranks.begin(), left.ranks.end(), right.ranks.begin(), 0.0);
  };
  if (a.ranks == b.ranks) return 1;
  const double spread = std::sqrt(dot(a, a) * dot(b, b));
  return spread > 0 ? dot(a, b) / spread : 0;
}

double TopOverlap(const Ranking& reference, const Ranking& candidate, int64_t top_k) {
  const double last = reference.ranks[reference.best_first[top_k - 1]];
  const int64_t kept =
      std::count_if(candidate.best_first.begin(), candidate.best_first.begin() + top_k,
                    [&](size_t item) { return reference.ranks[item] <= last; });
  return static_cast<double>(kept) / static_cast<double>(top_k);
}

}  // namespace

void ScoreAgreement::Add(Scores reference, Scores candidate, int64_t top_k) {
  for (size_t i = 0; i < reference.size(); ++i)
    difference.Add(swap::Distance(reference[i], candidate[i]));
  if (reference.size() < 2) return;
  const Ranking expected(reference), actual(candidate);
  correlation.Add(Correlation(expected, actual));
  if (std::ssize(reference) > top_k) overlap.Add(TopOverlap(expected, actual, top_k));
}

}  // namespace regraft::cli
