#ifndef REGRAFT_TOOLS_CLI_SAVE_MESSAGES_H_
#define REGRAFT_TOOLS_CLI_SAVE_MESSAGES_H_

#include <chrono>
#include <string>

#include "regraft/swap/save_options.h"

// What `convert` tells the user. `verify` shows its progress likewise.
namespace regraft::cli {

// Writes a line to standard error now and then, once the work has proved long.
class ProgressPrinter {
 public:
  void operator()(const SaveProgress& progress);

 private:
  std::chrono::steady_clock::time_point last_line_ = std::chrono::steady_clock::now();
};

std::string ToText(const SaveReport& report, const std::string& path);

}  // namespace regraft::cli

#endif  // REGRAFT_TOOLS_CLI_SAVE_MESSAGES_H_
