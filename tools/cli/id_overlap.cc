#include "regraft/tools/cli/id_overlap.h"

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <map>
#include <set>
#include <string_view>

namespace regraft::cli {
namespace {

using Ids = absl::Span<const std::string>;
using Scores = absl::Span<const double>;

// Summing in another order moves a float32 by less than this share of it.
constexpr double kTie = 1e-5;

bool Tie(double a, double b) {
  return a == b || std::abs(a - b) <= kTie * std::min(std::abs(a), std::abs(b));
}

// Whether `place` may hold the id that was expected at `origin`, which is the row's size if none.
bool MayMove(size_t origin, size_t place, Scores scores) {
  if (origin < scores.size()) return Tie(scores[origin], scores[place]);
  // An id from past the cut has no known score. It is believed only where the row ends in a tie,
  // and does not consist of one, as a mask or a constant would.
  const double last = scores.back();
  return !Tie(scores.front(), last) && Tie(scores[scores.size() - 2], last) &&
         Tie(scores[place], last);
}

Overlap ComparePlaces(Ids actual, Ids expected) {
  Overlap overlap{.total = std::ssize(expected)};
  for (size_t i = 0; i < expected.size(); ++i) overlap.shared += actual[i] == expected[i];
  overlap.misplaced = overlap.total - overlap.shared;
  return overlap;
}

Overlap CompareSets(Ids actual, Ids expected, absl::Span<const Scores> scores) {
  Overlap overlap = ComparePlaces(actual, expected);
  std::multimap<std::string_view, size_t> unmatched;
  for (size_t i = 0; i < expected.size(); ++i) {
    if (actual[i] != expected[i]) unmatched.emplace(expected[i], i);
  }
  for (size_t i = 0; i < expected.size(); ++i) {
    if (actual[i] == expected[i]) continue;
    const auto match = unmatched.extract(actual[i]);
    const size_t origin = match ? match.mapped() : expected.size();
    const bool ties =
        std::ranges::any_of(scores, [&](Scores row) { return MayMove(origin, i, row); });
    overlap.shared += match || ties;
    overlap.misplaced -= ties;
  }
  return overlap;
}

bool AreSets(Ids expected, size_t rank) {
  if (rank == 0 || expected[0] == "true" || expected[0] == "false") return false;
  return rank > 1 ||
         std::set<std::string_view>(expected.begin(), expected.end()).size() == expected.size();
}

}  // namespace

void Overlap::Add(const Overlap& more) {
  total += more.total;
  shared += more.shared;
  misplaced += more.misplaced;
}

Overlap CompareIds(Ids actual, Ids expected, absl::Span<const int64_t> shape,
                   absl::Span<const std::vector<double>> scores) {
  if (expected.empty() || !AreSets(expected, shape.size())) return ComparePlaces(actual, expected);
  const size_t width = shape.back();
  Overlap overlap;
  for (size_t start = 0; start < expected.size(); start += width) {
    std::vector<Scores> rows;
    for (const Scores all : scores) rows.push_back(all.subspan(start, width));
    overlap.Add(CompareSets(actual.subspan(start, width), expected.subspan(start, width), rows));
  }
  return overlap;
}

}  // namespace regraft::cli
