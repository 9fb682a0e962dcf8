#include "regraft/tools/serve/cpu_quota.h"

#include <filesystem>
#include <fstream>
#include <map>
#include <string>

#include "gtest/gtest.h"

namespace regraft::serving {
namespace {

std::optional<int> QuotaWith(const std::string& memberships,
                             std::map<std::string, std::string> files) {
  const std::filesystem::path root = testing::TempDir() + "/root";
  std::filesystem::remove_all(root);
  files["../../../proc/self/cgroup"] = memberships;
  for (const auto& [name, text] : files) {
    const std::filesystem::path path = (root / "sys/fs/cgroup" / name).lexically_normal();
    std::filesystem::create_directories(path.parent_path());
    std::ofstream(path) << text;
  }
  return ControlGroupQuota(root);
}

TEST(CpuQuotaTest, TakesTheLeastLimitAboveTheProcessAndRoundsItUp) {
  EXPECT_EQ(QuotaWith("0::/pod/app\n", {{"pod/cpu.max", "250000 100000\n"},
                                        {"pod/app/cpu.max", "800000 100000\n"},
                                        {"other/cpu.max", "100000 100000\n"}}),
            3);
  EXPECT_EQ(QuotaWith("0::/\n", {{"cpu.max", "10000 100000\n"}}), 1);
}

TEST(CpuQuotaTest, ReadsTheFirstVersionInsideAContainer) {
  EXPECT_EQ(QuotaWith("5:memory:/box/1\n4:cpu,cpuacct:/box/1\n",
                      {{"cpu,cpuacct/cpu.cfs_quota_us", "400000\n"},
                       {"cpu,cpuacct/cpu.cfs_period_us", "100000\n"}}),
            4);
}

TEST(CpuQuotaTest, FindsNoneWhereThereIsNoLimit) {
  EXPECT_EQ(QuotaWith("0::/app\n", {{"app/cpu.max", "max 100000\n"}}), std::nullopt);
  EXPECT_EQ(QuotaWith("1:cpu:/\n",
                      {{"cpu/cpu.cfs_quota_us", "-1\n"}, {"cpu/cpu.cfs_period_us", "100000\n"}}),
            std::nullopt);
  EXPECT_EQ(QuotaWith("", {}), std::nullopt);
}

}  // namespace
}  // namespace regraft::serving
