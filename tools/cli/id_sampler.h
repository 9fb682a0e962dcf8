#ifndef REGRAFT_TOOLS_CLI_ID_SAMPLER_H_
#define REGRAFT_TOOLS_CLI_ID_SAMPLER_H_

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <numeric>
#include <random>

namespace regraft::cli {

// Draws rows of a table. The row of rank `k` is about as likely as `k` to the power of -`skew`, so
// a skew of 0 is uniform. Ranks are scattered over the table, as hashed ids are.
class IdSampler {
 public:
  IdSampler(int64_t rows, double skew) : rows_(std::max<int64_t>(rows, 1)), skew_(skew) {
    step_ = static_cast<int64_t>(static_cast<double>(rows_) * 0.618);
    while (std::gcd(step_, rows_) != 1) ++step_;
  }

  int64_t operator()(std::mt19937_64& random) const {
    if (skew_ == 0) return std::uniform_int_distribution<int64_t>(0, rows_ - 1)(random);
    // The inverse of the continuous power law's distribution, on [1, rows + 1).
    const double share = std::uniform_real_distribution()(random);
    const double end = static_cast<double>(rows_) + 1;
    const double power = 1 - skew_;
    const double rank = std::abs(power) < 1e-9
                            ? std::pow(end, share)
                            : std::pow(1 + share * (std::pow(end, power) - 1), 1 / power);
    return static_cast<int64_t>(static_cast<__int128>(rank - 1) * step_ % rows_);
  }

 private:
  int64_t rows_;
  double skew_;
  int64_t step_;
};

}  // namespace regraft::cli

#endif  // REGRAFT_TOOLS_CLI_ID_SAMPLER_H_
