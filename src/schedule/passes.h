// The passes that decide how loops run. docs/scheduling.md describes them.
#pragma once

#include "ir/kernel.h"
#include "target/settings.h"

namespace lanefold::schedule {

// Fuses products into the float sums that the math mode lets be fused.
void fuse_multiply_add(ir::Kernel& kernel, const target::Settings& settings);

// Replaces short loops of constant length by copies of their bodies.
void unroll(ir::Kernel& kernel, const target::Settings& settings);

// Orders the loops of each nest: contiguous access inward, and sums into one element innermost.
void interchange(ir::Kernel& kernel, const target::Settings& settings);

// Moves accesses whose place does not change out of their loop; a stored one becomes an
// accumulator.
void promote(ir::Kernel& kernel, const target::Settings& settings);

// Chooses a plan for each nest and applies it, leaving marks for the vectorizer.
void schedule(ir::Kernel& kernel, const target::Settings& settings);

}  // namespace lanefold::schedule
