// Moves loads of integers out of a loop that cannot change them, so that tests and bounds ahead of
// the loop can use their values.
#pragma once

#include "ir/kernel.h"

namespace lanefold::simplify {

// Appends the loads to `before`, which the loop is about to join.
void lift_invariant_loads(ir::Context& context, ir::Statement& loop, ir::Block& before);

}  // namespace lanefold::simplify
