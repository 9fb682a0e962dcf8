#ifndef REGRAFT_TOOLS_CLI_LOAD_H_
#define REGRAFT_TOOLS_CLI_LOAD_H_

#include <memory>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "regraft/swap/model.h"
#include "regraft/tools/cli/flags.h"

namespace regraft::cli {

// A store that refuses everything, for commands that never look a row up.
std::shared_ptr<RowStore> NoStore();

// Sets the number of threads, loads the model and prints its warnings. It connects to the flags'
// store unless it is given one.
absl::StatusOr<Model> Load(const LoadFlags& flags, std::shared_ptr<RowStore> store = nullptr);

// The same with no store, and with zeros for the weights that the export left out, which it lists.
// The model must not be run.
absl::StatusOr<Model> LoadToLookAt(const LoadFlags& flags,
                                   std::vector<std::string>& missing_weights);

}  // namespace regraft::cli

#endif  // REGRAFT_TOOLS_CLI_LOAD_H_
