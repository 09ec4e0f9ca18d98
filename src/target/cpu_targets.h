// The CPUs that Lanefold compiles for by name.
#pragma once

#include <span>
#include <string_view>

#include "target/settings.h"

namespace lanefold::target {

// How LLVM names a processor. An empty triple is the host.
struct Processor {
    std::string triple;
    std::string cpu;
    std::string features;
    std::string abi;
};

struct CpuTarget {
    Machine machine;  // its name is the target's
    Processor processor;
    std::string summary;
};

// `cpu`, which is the host, comes first.
std::span<const CpuTarget> cpu_targets();
const CpuTarget* find_cpu_target(std::string_view name);

}  // namespace lanefold::target
