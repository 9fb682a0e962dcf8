#ifndef REGRAFT_TOOLS_CLI_LOAD_H_
#define REGRAFT_TOOLS_CLI_LOAD_H_

#include "absl/status/statusor.h"
#include "regraft/swap/model.h"
#include "regraft/tools/cli/flags.h"

namespace regraft::cli {

// Sets the number of threads, loads the model and prints its warnings.
absl::StatusOr<Model> Load(const LoadFlags& flags);

}  // namespace regraft::cli

#endif  // REGRAFT_TOOLS_CLI_LOAD_H_
