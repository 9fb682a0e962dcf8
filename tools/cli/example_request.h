#ifndef REGRAFT_TOOLS_CLI_EXAMPLE_REQUEST_H_
#define REGRAFT_TOOLS_CLI_EXAMPLE_REQUEST_H_

#include "absl/status/statusor.h"
#include "regraft/graph/runtime/program.h"
#include "regraft/graph/runtime/value.h"

namespace regraft::cli {

// A small request that fits the program's sizes and guards, as a dict of its arguments. Every id
// in it is 0, which all tables have. Without `batch`, it has as few samples as will do.
absl::StatusOr<Value> ExampleRequest(const Program& program,
                                     std::optional<int64_t> batch = std::nullopt);

}  // namespace regraft::cli

#endif  // REGRAFT_TOOLS_CLI_EXAMPLE_REQUEST_H_
