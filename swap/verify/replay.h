#ifndef REGRAFT_SWAP_VERIFY_REPLAY_H_
#define REGRAFT_SWAP_VERIFY_REPLAY_H_

#include <optional>
#include <ostream>

#include "absl/status/statusor.h"
#include "regraft/swap/model.h"
#include "regraft/swap/verify/verify_options.h"

namespace regraft::swap {

// Runs the model's stored requests, and tells `out` how far the answers are from the stored ones.
// Fails if that is further than the options allow. Gives the largest difference between two floats,
// or nothing if there are no answers that still hold.
absl::StatusOr<std::optional<double>> Replay(const Model& model, const VerifyOptions& options,
                                             std::ostream& out);

}  // namespace regraft::swap

#endif  // REGRAFT_SWAP_VERIFY_REPLAY_H_
