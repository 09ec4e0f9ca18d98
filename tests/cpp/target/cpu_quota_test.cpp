#include <gmock/gmock.h>
#include <unistd.h>

#include <filesystem>
#include <fstream>

#include "support/linux/machine.h"

namespace lanefold::os {
namespace {

namespace fs = std::filesystem;

// `files` lie under /sys/fs/cgroup.
std::optional<int> quota_with(const std::string& groups,
                              const std::map<std::string, std::string>& files) {
    const fs::path root = fs::path(testing::TempDir()) / ("quota" + std::to_string(getpid()));
    const auto write = [](const fs::path& path, const std::string& text) {
        fs::create_directories(path.parent_path());
        std::ofstream(path) << text << "\n";
    };
    write(root / "proc/self/cgroup", groups);
    for (const auto& [name, text] : files) write(root / "sys/fs/cgroup" / name, text);
    const std::optional<int> quota = cpu_quota(root);
    fs::remove_all(root);
    return quota;
}

TEST(CpuQuota, IsTheLeastOnTheWayUpRoundedUp) {
    EXPECT_EQ(quota_with("0::/", {{"cpu.max", "200000 100000"}}), 2);
    EXPECT_EQ(quota_with("0::/", {{"cpu.max", "1000 100000"}}), 1);
    EXPECT_EQ(quota_with("0::/a/b:c/d", {{"a/cpu.max", "800000 100000"},
                                         {"a/b:c/cpu.max", "125000 50000"},
                                         {"a/b:c/d/cpu.max", "max 100000"},
                                         {"other/cpu.max", "100000 100000"}}),
              3);
}

TEST(CpuQuota, IsFoundInVersion1) {
    const std::string groups = "5:cpuset:/x\n4:cpu,cpuacct:/docker/x\n0::/";
    for (const std::string folder : {"cpu,cpuacct/docker/x", "cpu,cpuacct", "cpu"}) {
        EXPECT_EQ(quota_with(groups, {{folder + "/cpu.cfs_quota_us", "400000"},
                                      {folder + "/cpu.cfs_period_us", "100000"}}),
                  4)
            << folder;
    }
}

TEST(CpuQuota, MayBeAbsent) {
    for (const char* text : {"max 100000", "", "5 0", "nonsense"})
        EXPECT_EQ(quota_with("0::/", {{"cpu.max", text}}), std::nullopt) << text;
    EXPECT_EQ(quota_with("1:cpu:/",
                         {{"cpu/cpu.cfs_quota_us", "-1"}, {"cpu/cpu.cfs_period_us", "100000"}}),
              std::nullopt);
    EXPECT_EQ(cpu_quota("no such folder"), std::nullopt);
}

}  // namespace
}  // namespace lanefold::os
