#include "regraft/tools/serve/cpu_quota.h"

#include <sched.h>

#include <algorithm>
#include <cmath>
#include <fstream>
#include <string>
#include <thread>
#include <vector>

#include "absl/strings/str_split.h"

namespace regraft::serving {
namespace {

namespace fs = std::filesystem;

// Version 2 has "max" for no limit, and version 1 has -1.
std::optional<double> LimitOf(const fs::path& group) {
  double quota = 0;
  double period = 0;
  if (!(std::ifstream(group / "cpu.max") >> quota >> period)) {
    std::ifstream(group / "cpu.cfs_quota_us") >> quota;
    std::ifstream(group / "cpu.cfs_period_us") >> period;
  }
  return quota > 0 && period > 0 ? std::optional(quota / period) : std::nullopt;
}

}  // namespace

std::optional<int> ControlGroupQuota(const fs::path& root) {
  std::optional<int> least;
  std::ifstream memberships(root / "proc/self/cgroup");
  for (std::string line; std::getline(memberships, line);) {
    // "0::/pod/app", or "4:cpu,cpuacct:/pod/app".
    const std::vector<std::string> fields = absl::StrSplit(line, absl::MaxSplits(':', 2));
    if (fields.size() != 3) continue;
    // A container may see its own group as the root, so that the rest of the path is missing.
    for (fs::path group = fs::path(fields[2]).relative_path();; group = group.parent_path()) {
      if (const std::optional<double> limit = LimitOf(root / "sys/fs/cgroup" / fields[1] / group)) {
        const int cores = static_cast<int>(std::ceil(std::min(*limit, 1e6)));
        least = std::min(cores, least.value_or(cores));
      }
      if (group.empty()) break;
    }
  }
  return least;
}

int CpuQuota() {
  cpu_set_t allowed;
  const int cores = sched_getaffinity(0, sizeof allowed, &allowed) == 0
                        ? CPU_COUNT(&allowed)
                        : static_cast<int>(std::thread::hardware_concurrency());
  return std::max(1, std::min(cores, ControlGroupQuota("/").value_or(cores)));
}

}  // namespace regraft::serving
