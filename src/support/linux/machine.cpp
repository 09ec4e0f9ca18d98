#include "support/linux/machine.h"

#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <fstream>
#include <string>

#include "support/os.h"

namespace lanefold::os {
namespace {

constexpr const char* cpu_folder = "/sys/devices/system/cpu";

std::string first_word_of(const std::filesystem::path& file) {
    std::string word;
    std::ifstream(file) >> word;
    return word;
}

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

std::optional<int64_t> data_cache_bytes(int level, const std::filesystem::path& cpus) {
    for (int index = 0;; ++index) {
        const auto cache = cpus / "cpu0/cache" / ("index" + std::to_string(index));
        const std::string its_level = first_word_of(cache / "level");
        if (its_level.empty()) return {};
        if (its_level != std::to_string(level) || first_word_of(cache / "type") == "Instruction")
            continue;
        int32_t kibibytes = 0;
        std::ifstream(cache / "size") >> kibibytes;
        return kibibytes > 0 ? std::optional(int64_t{kibibytes} << 10) : std::nullopt;
    }
}

// The others are "Mitigation: Microcode", and in a guest "Unknown: Dependent on hypervisor status".
std::optional<bool> has_slowed_gathers(const std::filesystem::path& cpus) {
    const std::string state = first_word_of(cpus / "vulnerabilities/gather_data_sampling");
    if (state.empty()) return {};
    return state != "Not" && !state.starts_with("Vulnerable");
}

int usable_cpus() {
    cpu_set_t cpus;
    const int allowed =
        sched_getaffinity(0, sizeof cpus, &cpus) == 0 ? CPU_COUNT(&cpus) : CPU_SETSIZE;
    return std::min(allowed, cpu_quota("").value_or(allowed));
}

std::optional<int64_t> data_cache_bytes(int level) {
    const int64_t bytes =
        data_cache_bytes(level, cpu_folder)
            .value_or(sysconf(level == 1 ? _SC_LEVEL1_DCACHE_SIZE : _SC_LEVEL2_CACHE_SIZE));
    return bytes > 0 ? std::optional(bytes) : std::nullopt;
}

std::optional<bool> has_slowed_gathers() { return has_slowed_gathers(cpu_folder); }

}  // namespace lanefold::os
