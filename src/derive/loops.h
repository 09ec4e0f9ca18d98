// Puts the loops that need a reverse sweep in the forms that it takes.
#pragma once

#include "derive/activity.h"
#include "derive/overwrites.h"

namespace lanefold::derive {

// Inner loops come first. `rewrite` gives the results of what it has built in the loop's place.
bool rewrite_loops(
    ir::Kernel& region,
    const std::function<std::optional<ir::Values>(const ir::Statement&, ir::Builder&)>& rewrite);

// A For with a unit step. If it has an Exit, that is its last statement and gives its yields, so
// that every iteration is whole.
bool is_straight(const ir::Statement& loop);
// Makes each active loop so, and tells whether any changed.
bool straighten_loops(ir::Kernel& region, const Activity& activity, Overwrites& overwrites);

// Where arrays take turns, as in `old, new = new, old`, runs as many steps at a time as bring them
// back to their places.
bool unrotate_loops(ir::Kernel& region);

// Where each step makes a new array for the next, as in `u = f(u)`, copies it over the old one. The
// reverse sweep then keeps no pointers.
bool settle_arrays(ir::Kernel& region);

// A nest that reads each element of an array many times, as a product does, reads a copy if the
// array is written later. The reverse sweep then keeps the copy, and not each value that was read.
void copy_reused_operands(ir::Kernel& region, const Activity& activity, Overwrites& overwrites);

}  // namespace lanefold::derive
