// The share of the CPUs that Linux's control groups allow, as `docker run --cpus` sets it.
#pragma once

#include <optional>
#include <string>

namespace lanefold::runtime {

// The least quota of the process's group and those above it, rounded up to whole CPUs. `root` is
// the folder that holds `proc` and `sys`.
std::optional<int> cpu_quota(const std::string& root = "");

}  // namespace lanefold::runtime
