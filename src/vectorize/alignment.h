// A vector as wide as a cache line lies in two of them, unless it is aligned. That halves the speed
// of a loop that does little but move data, and NumPy aligns its arrays to only 16 bytes.
#pragma once

#include "analysis/reduction.h"

namespace lanefold::vectorize {

// The access that a marked loop should align, by a short first step, or null.
const ir::Statement* access_to_align(const ir::Statement& loop,
                                     const analysis::Reductions& reductions,
                                     const target::Machine& machine);

// The iterations from `begin` to the first whose access is aligned. They are fewer than the lanes.
ir::Value steps_to_alignment(const ir::Statement& loop, const ir::Statement& access,
                             ir::Value begin);

}  // namespace lanefold::vectorize
