#ifndef REGRAFT_SWAP_VERIFY_VERIFY_OPTIONS_H_
#define REGRAFT_SWAP_VERIFY_VERIFY_OPTIONS_H_

#include <optional>

namespace regraft::swap {

// How near a model's answers must be to the stored ones. The defaults suit its tables and layers.
struct VerifyOptions {
  std::optional<double> tolerance;    // For a float, as a share of `1 + abs(expected)`.
  std::optional<double> min_overlap;  // The share of an output's integers that must come back.
};

}  // namespace regraft::swap

#endif  // REGRAFT_SWAP_VERIFY_VERIFY_OPTIONS_H_
