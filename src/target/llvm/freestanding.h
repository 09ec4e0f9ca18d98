// A kernel as a C function that needs no runtime. Callers hold compiler_mutex().
#pragma once

#include "ir/kernel.h"
#include "target/llvm/codegen.h"

namespace lanefold::target {

// The function takes the kernel's parameters and then a pointer for each result, and returns a
// Status. Integers are extended or truncated between these types and the kernel's.
struct CFunction {
    std::vector<ir::Type> parameters;
    std::vector<ir::Type> results;
};

// Needs no threaded loop, and no Allocate but for the stack. The code has a line table. The
// kernel's functions are named by their contents, so a linker keeps one of each.
Code freestanding_code(const ir::Kernel& kernel, const CFunction& function, const CpuTarget& target,
                       bool is_small);

}  // namespace lanefold::target
