// Two loops, one directly in the other, whose ranges do not depend on each other.
#pragma once

#include "schedule/summary/summary.h"

namespace lanefold::schedule {

// Whether a loop has a sole inner loop of a fixed range, and neither is marked, raises or stops.
bool is_rectangle(const ir::Statement& outer);

// Whether the iterations of a loop depend on each other in a way that keeps them from lanes.
bool is_sequential(Summary& summary);

// The rows of a rectangle may run side by side if each trails the one above by so many columns.
// With no lag, its loops may swap places.
analysis::Wide least_lag(Summary& rows);

// The nest with its two outer loops swapped. The loads between them move inside both.
ir::Statement swapped(ir::Statement outer);

}  // namespace lanefold::schedule
