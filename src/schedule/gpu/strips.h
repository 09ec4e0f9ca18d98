// Cuts a sequential loop into strips that each fit a driver's loop budget.
#pragma once

#include "ir/builder.h"

namespace lanefold::schedule::gpu {

// The iterations that fit, as an I64 for the host. It is 0 if even one may be too long.
ir::Value strip_length(ir::Context& context, const ir::Statement& loop, int budget);

// A loop with the same results, whose first statement runs one strip.
ir::Statement in_strips(ir::Context& context, const ir::Statement& loop, ir::Value length);

}  // namespace lanefold::schedule::gpu
