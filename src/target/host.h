// What Linux knows of this machine that the processor's own instructions do not tell.
#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>

namespace lanefold::target {

inline constexpr const char* linux_cpu_folder = "/sys/devices/system/cpu";

// The data cache of the first CPU. To ask the processor would describe whichever core runs this
// thread, and a hybrid one has cores of two kinds.
std::optional<int64_t> data_cache_bytes(int level,
                                        const std::filesystem::path& cpus = linux_cpu_folder);

// Whether the microcode against Downfall may be in force, which makes gathers slower than loads of
// one lane at a time. Nothing if Linux is too old to know of it.
std::optional<bool> has_slowed_gathers(const std::filesystem::path& cpus = linux_cpu_folder);

}  // namespace lanefold::target
