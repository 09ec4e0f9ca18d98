#include "runtime/cpu_quota.h"

#include <unistd.h>

#include <algorithm>
#include <fstream>
#include <string>

namespace lanefold::runtime {
namespace {

// Version 2 has both numbers in one file, and version 1 a file for each. "max" and -1 are no quota.
std::optional<int> quota_of(const std::string& group) {
    int64_t quota = 0;
    int64_t period = 0;
    if (!(std::ifstream(group + "/cpu.max") >> quota >> period)) {
        std::ifstream(group + "/cpu.cfs_quota_us") >> quota;
        std::ifstream(group + "/cpu.cfs_period_us") >> period;
    }
    if (quota <= 0 || period <= 0) return {};
    return static_cast<int>(std::min<int64_t>((quota - 1) / period + 1, INT32_MAX));
}

}  // namespace

std::optional<int> cpu_quota(const std::string& root) {
    std::optional<int> least;
    std::ifstream groups(root + "/proc/self/cgroup");
    // A line is "NUMBER:CONTROLLERS:PATH", and that of version 2 names no controllers.
    for (std::string number, controllers, path; std::getline(groups, number, ':') &&
                                                std::getline(groups, controllers, ':') &&
                                                std::getline(groups, path);) {
        const bool has_cpu = ("," + controllers + ",").find(",cpu,") != std::string::npos;
        if (!has_cpu && !controllers.empty()) continue;
        const std::string mounts = root + "/sys/fs/cgroup/";
        const bool is_renamed = has_cpu && access((mounts + controllers).c_str(), F_OK) != 0;
        const std::string mount = mounts + (is_renamed ? "cpu" : controllers);
        // A container may have its own group mounted as the root, and then only that is found.
        for (;; path.resize(path.rfind('/'))) {
            if (const auto quota = quota_of(mount + path); quota && (!least || quota < least))
                least = quota;
            if (!path.starts_with('/')) break;
        }
    }
    return least;
}

}  // namespace lanefold::runtime
