// Works out how long allocated memory must live.
#pragma once

#include <vector>

#include "ir/walk.h"

namespace lanefold::target {

// The results of those Allocates that go on the stack: of constant size, never yielded or carried,
// and within `room` bytes in all.
ir::ValueSet stack_allocations(const ir::Block& root, int64_t room, int64_t alignment = 64);

// Those in loops that are never yielded or carried either, but have no constant size. Each may have
// a slot on the stack, for when it is small.
inline constexpr int64_t small_allocation_bytes = 1 << 10;
ir::ValueSet repeated_allocations(const ir::Block& root, int64_t room);

// For each statement of a block, the Pointer variables of that block which are defined before the
// statement and used by it or later.
std::vector<ir::Values> live_pointers(const ir::Block& block);

}  // namespace lanefold::target
