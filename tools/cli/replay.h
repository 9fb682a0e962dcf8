#ifndef REGRAFT_TOOLS_CLI_REPLAY_H_
#define REGRAFT_TOOLS_CLI_REPLAY_H_

#include <ostream>

#include "absl/status/status.h"
#include "regraft/swap/model.h"
#include "regraft/tools/cli/flags.h"

namespace regraft::cli {

// Runs the model's stored requests, and tells `out` how far the answers are from the stored ones.
// Fails if that is further than the flags allow, or else the defaults that suit the model.
absl::Status Replay(const Model& model, const VerifyFlags& flags, std::ostream& out);

}  // namespace regraft::cli

#endif  // REGRAFT_TOOLS_CLI_REPLAY_H_
