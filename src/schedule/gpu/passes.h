// The passes that turn a kernel into a host part and launches, for Vulkan and CUDA alike.
// docs/gpu.md describes them.
#pragma once

#include "ir/kernel.h"
#include "target/settings.h"

namespace lanefold::schedule::gpu {

// Finds where a loop that only reads would leave early, by a parallel reduction.
void split_searches(ir::Kernel& kernel, const target::Settings& settings);

// Cuts a loop that uses its running integer totals into chunks that threads can run at once.
void split_scans(ir::Kernel& kernel, const target::Settings& settings);

// Turns unordered checks into stores to a flag, so that their threads go on.
void flag_checks(ir::Kernel& kernel, const target::Settings& settings);

// Decides what runs where, and leaves all access to arrays inside launches.
void schedule(ir::Kernel& kernel, const target::Settings& settings);

// Gives each launch, as parameters, all that it uses and the host can compute.
void close_launches(ir::Kernel& kernel, const target::Settings& settings);

}  // namespace lanefold::schedule::gpu
