// Exits that spare the rest of a trip an excess. Each stands before the trip has written anything,
// and gives `results`, with which an exact copy of the loop runs that trip again.
#pragma once

#include "ir/kernel.h"

namespace lanefold::simplify {

// Whether it has such an `int(x)` as the next function would take.
bool makes_ints_of_floats(const ir::Statement& loop);
// Ahead of each `int(x)`, for an x so large that the int might have an excess.
void leave_at_large_floats(ir::Statement& loop, const ir::Values& results);

// Where a trip compares, stores or divides an int that it has just computed. `observed` are the
// yields that are not excesses themselves.
void leave_at_overflows(ir::Statement& loop, const ir::Values& results, const ir::Values& observed);

}  // namespace lanefold::simplify
