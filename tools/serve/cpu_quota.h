#ifndef REGRAFT_TOOLS_SERVE_CPU_QUOTA_H_
#define REGRAFT_TOOLS_SERVE_CPU_QUOTA_H_

#include <filesystem>
#include <optional>

namespace regraft::serving {

// How many cores the process can keep busy: the least of its affinity and its control groups'
// limits.
int CpuQuota();

// The least of those limits, rounded up, by the files under `root`.
std::optional<int> ControlGroupQuota(const std::filesystem::path& root);

}  // namespace regraft::serving

#endif  // REGRAFT_TOOLS_SERVE_CPU_QUOTA_H_
