// Runs a grid on the host. Each thread is a fiber, which runs until it meets the others.
#pragma once

#include <cstdint>
#include <functional>
#include <span>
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
// cp.async. Its target holds garbage until the thread has waited for the copy's group.
void copy_async(uint64_t to, uint64_t from, uint32_t bytes_read, uint32_t bytes);
void commit_copies();
void wait_for_copies(uint32_t groups_left);
// Shows each lane the operands of all 32, which must have come to the same instruction.
void with_the_warp(const uint64_t* operands,
                   const std::function<void(std::span<const uint64_t* const>)>& work);
// wgmma sees only those writes to shared memory that their thread has fenced before a barrier.
void fence_writes();
void require_fenced_writes();
[[noreturn]] void fail(const char* what, uint64_t address);
// atom.global.add.f32, which flushes subnormals.
float add_flushing(float* element, float term);

}  // namespace hardware
}  // namespace stand_in
