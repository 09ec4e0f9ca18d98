// Parts of a loop that run in a launch of their own, ahead of the whole.
#pragma once

#include "ir/walk.h"

namespace lanefold::schedule::gpu {

// The loop with only what its accumulators need, and its stores into `arrays`. It has no checks,
// and defines the same variables as the loop.
ir::Statement slice_of(const ir::Statement& loop, const ir::ValueSet& arrays = {});

// Whether the slice ends, and sees what it would in the loop. Its iterations must be independent.
bool may_run_ahead(const ir::Statement& slice, const ir::Statement& loop);

// Gates each access, for a loop that may run without the checks that guard it.
void keep_accesses_in_range(ir::Statement& loop);

}  // namespace lanefold::schedule::gpu
