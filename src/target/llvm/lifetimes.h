// Works out how long allocated memory must live.
#pragma once

#include <vector>

#include "ir/walk.h"

namespace lanefold::target {

// The results of those Allocates that fit on the stack: small, of constant size, and never
// yielded or carried.
ir::ValueSet stack_allocations(const ir::Block& root);

// For each statement of a block, the Pointer variables of that block which are defined before the
// statement and used by it or later.
std::vector<ir::Values> live_pointers(const ir::Block& block);

}  // namespace lanefold::target
