// The passes that turn a kernel into a host part and launches, for Vulkan and CUDA alike.
// docs/gpu.md describes them.
#pragma once

#include "ir/kernel.h"
#include "target/settings.h"

namespace lanefold::schedule::gpu {

// Gives each iteration of a loop its own copy of an array that it fills before it reads it.
void sink_scratch(ir::Kernel& kernel, const target::Settings& settings);

// Makes one nest of neighbours that would each be a launch over the same range.
void fuse_launches(ir::Kernel& kernel, const target::Settings& settings);

// Finds where a loop that only reads would leave early, by a parallel reduction.
void split_searches(ir::Kernel& kernel, const target::Settings& settings);

// Turns unordered checks into stores to a flag, so that their threads go on.
void flag_checks(ir::Kernel& kernel, const target::Settings& settings);

// Decides what runs where, and leaves all access to arrays inside launches.
void schedule(ir::Kernel& kernel, const target::Settings& settings);

// Gives each launch, as parameters, all that it uses and the host can compute.
void close_launches(ir::Kernel& kernel, const target::Settings& settings);

}  // namespace lanefold::schedule::gpu
