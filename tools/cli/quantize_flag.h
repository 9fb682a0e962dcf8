#ifndef REGRAFT_TOOLS_CLI_QUANTIZE_FLAG_H_
#define REGRAFT_TOOLS_CLI_QUANTIZE_FLAG_H_

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "regraft/swap/save_options.h"

namespace regraft::cli {

// The options that the values of `--quantize` ask for. Each is FORMAT or TABLE=FORMAT.
absl::StatusOr<SaveOptions> ParseQuantizeFlags(const std::vector<std::string>& values);

}  // namespace regraft::cli

#endif  // REGRAFT_TOOLS_CLI_QUANTIZE_FLAG_H_
