#ifndef REGRAFT_TOOLS_CLI_SCORE_AGREEMENT_H_
#define REGRAFT_TOOLS_CLI_SCORE_AGREEMENT_H_

#include <algorithm>
#include <cmath>
#include <cstdint>

#include "absl/types/span.h"

namespace regraft::cli {

// Some numbers, summed up.
struct Tally {
  void Add(double number) {
    ++count;
    sum += number;
    least = std::min(least, number);
    most = std::max(most, number);
  }
  double mean() const { return sum / static_cast<double>(count); }

  int64_t count = 0;
  double sum = 0;
  double least = INFINITY;
  double most = -INFINITY;
};

// How closely a candidate's scores follow a reference's, over many lists of items.
struct ScoreAgreement {
  // Both have a score for each item of one list.
  void Add(absl::Span<const double> reference, absl::Span<const double> candidate, int64_t top_k);

  // The Distance of each score.
  Tally difference;
  // Spearman's, for each list of two items or more. Ties share their ranks, and NaN comes last. If
  // one side's scores are all equal, it is 1 if the other's are too, and else 0.
  Tally correlation;
  // For each list of more than `top_k` items, the share of the candidate's best that are among the
  // reference's, or tie with one of those.
  Tally overlap;
};

}  // namespace regraft::cli

#endif  // REGRAFT_TOOLS_CLI_SCORE_AGREEMENT_H_
