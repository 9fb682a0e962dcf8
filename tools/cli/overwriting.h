#ifndef REGRAFT_TOOLS_CLI_OVERWRITING_H_
#define REGRAFT_TOOLS_CLI_OVERWRITING_H_

#include <filesystem>
#include <string>
#include <string_view>
#include <system_error>
#include <vector>

#include "absl/status/status.h"
#include "absl/strings/str_cat.h"

namespace regraft::cli {

// Fails if `output`, which the user gave as `option`, is the same regular file as one of `inputs`.
inline absl::Status CheckOverwritesNone(std::string_view option, const std::string& output,
                                        const std::vector<std::string>& inputs) {
  for (const std::string& input : inputs) {
    std::error_code missing;
    if (std::filesystem::is_regular_file(input, missing) &&
        std::filesystem::equivalent(input, output, missing)) {
      return absl::InvalidArgumentError(
          absl::StrCat(option, " would overwrite ", input, "; choose another file"));
    }
  }
  return absl::OkStatus();
}

}  // namespace regraft::cli

#endif  // REGRAFT_TOOLS_CLI_OVERWRITING_H_
