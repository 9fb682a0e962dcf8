#ifndef REGRAFT_TOOLS_CLI_COMMANDS_H_
#define REGRAFT_TOOLS_CLI_COMMANDS_H_

#include "absl/status/status.h"
#include "regraft/tools/cli/flags.h"

// Each command writes its results to standard output and its warnings to standard error.
namespace regraft::cli {

absl::Status Run(const LoadFlags& load, const RunFlags& flags);
absl::Status Inspect(const LoadFlags& load, const InspectFlags& flags);
absl::Status Convert(const LoadFlags& load, const ConvertFlags& flags);
absl::Status Apply(const LoadFlags& load, const ApplyFlags& flags);
absl::Status Verify(const LoadFlags& load, const VerifyFlags& flags);
absl::Status Compare(const LoadFlags& load, const CompareFlags& flags);
absl::Status Bench(const LoadFlags& load, const BenchFlags& flags);
absl::Status Publish(const LoadFlags& load, const PublishFlags& flags);
absl::Status Unpublish(const LoadFlags& load, const UnpublishFlags& flags);

}  // namespace regraft::cli

#endif  // REGRAFT_TOOLS_CLI_COMMANDS_H_
