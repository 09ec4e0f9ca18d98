// Reads the files in which Linux describes the machine. Tests give folders of their own.
#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>

namespace lanefold::os {

// The least quota of the process's control group and those above it, as `docker run --cpus` sets
// it, rounded up to whole CPUs. `root` is the folder that holds `proc` and `sys`.
std::optional<int> cpu_quota(const std::string& root);

// `cpus` is like /sys/devices/system/cpu.
std::optional<int64_t> data_cache_bytes(int level, const std::filesystem::path& cpus);
std::optional<bool> has_slowed_gathers(const std::filesystem::path& cpus);

}  // namespace lanefold::os
