// Runs a grid on the host. Each thread is a fiber, which runs until it meets the others.
#pragma once

#include <cstdint>
#include <stdexcept>

#include "memory.h"

namespace stand_in {

// The kernel did what CUDA forbids or leaves undefined.
struct Fault : std::runtime_error {
    using std::runtime_error::runtime_error;
};

struct Grid {
    void (*kernel)(const uint64_t* parameters);
    std::vector<uint64_t> parameters;
    uint32_t groups;
    uint32_t threads;
    size_t shared_bytes;
};

// One grid at a time. Throws Fault.
void run(const Grid& grid, Memory& memory);

// What a kernel calls in place of the hardware.
namespace hardware {

enum class Access : uint32_t { Read, Write, Atomic };

uint32_t thread_number();
uint32_t group_number();
void barrier(uint32_t number);
uint32_t shuffle_butterfly(uint32_t members, uint32_t value, uint32_t mask, uint32_t clamp);
// Each checks an access, and gives the host's address for it.
void* global_address(uint64_t address, uint32_t bytes, uint32_t alignment, Access access);
void* shared_address(uint64_t address, uint32_t bytes, uint32_t alignment, Access access);
// atom.global.add.f32, which flushes subnormals.
float add_flushing(float* element, float term);

}  // namespace hardware
}  // namespace stand_in
