#include "regraft/swap/verify/id_overlap.h"

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <map>
#include <ranges>
#include <set>
#include <string_view>

namespace regraft::swap {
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

// Only what either side has set counts, or a sparse mask could be all wrong and still overlap.
Overlap CompareMasks(Ids actual, Ids expected) {
  Overlap overlap = ComparePlaces(actual, expected);
  for (size_t i = 0; i < expected.size(); ++i) {
    const bool is_unset = actual[i] == expected[i] && (actual[i] == "0" || actual[i] == "false");
    overlap.total -= is_unset;
    overlap.shared -= is_unset;
  }
  return overlap;
}

// Any order of all the ids is the same set, so only the best of them count.
Overlap CompareRankings(Ids actual, Ids expected, absl::Span<const Scores> scores) {
  const size_t best = (expected.size() + 3) / 4;
  Overlap overlap = CompareSets(actual, expected, scores);
  if (overlap.misplaced == 0) return {static_cast<int64_t>(best), static_cast<int64_t>(best)};
  const Overlap leading = CompareSets(actual.first(best), expected.first(best), {});
  return {leading.total, leading.shared, overlap.misplaced};
}

bool IsMask(Ids values) {
  return std::ranges::all_of(values, [](std::string_view value) {
    return value == "0" || value == "1" || value == "true" || value == "false";
  });
}

// Whether `ids` are 0 to n - 1, as `argsort` gives them.
bool IsRanking(const std::set<std::string_view>& ids) {
  return std::ranges::all_of(std::views::iota(size_t{0}, ids.size()),
                             [&](size_t id) { return ids.contains(std::to_string(id)); });
}

}  // namespace

void Overlap::Add(const Overlap& more) {
  total += more.total;
  shared += more.shared;
  misplaced += more.misplaced;
}

Overlap CompareIds(Ids actual, Ids expected, absl::Span<const int64_t> shape,
                   absl::Span<const std::vector<double>> scores) {
  if (IsMask(expected) && IsMask(actual)) return CompareMasks(actual, expected);
  if (shape.empty()) return ComparePlaces(actual, expected);
  const size_t width = shape.back();
  Overlap overlap;
  for (size_t start = 0; start < expected.size(); start += width) {
    const Ids got = actual.subspan(start, width);
    const Ids wanted = expected.subspan(start, width);
    std::vector<Scores> rows;
    for (const Scores all : scores) rows.push_back(all.subspan(start, width));
    const std::set<std::string_view> distinct(wanted.begin(), wanted.end());
    overlap.Add(distinct.size() < width ? ComparePlaces(got, wanted)
                : IsRanking(distinct)   ? CompareRankings(got, wanted, rows)
                                        : CompareSets(got, wanted, rows));
  }
  return overlap;
}

}  // namespace regraft::swap
