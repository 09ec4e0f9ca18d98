// When a loop's last step may be left to the machine to mask.
//
// A machine that predicates a loop turns the spare lanes off in every instruction, masked or not,
// and leaves them undefined. LLVM does not always notice when that changes a result.
#pragma once

#include "ir/kernel.h"
#include "target/settings.h"

namespace lanefold::target {

// The active_lanes values that a loop uses.
ir::Values lane_masks_in(const ir::Statement& loop);

// Why the machine cannot predicate a loop on this mask, or null if it can.
const char* predication_obstacle(const ir::Statement& loop, ir::Value mask, const Machine& machine);

// The mask that the machine makes in a loop marked @tail(predicated). It is null if the loop has an
// obstacle, so even a false mark gives right code.
ir::Value native_mask(const ir::Statement& loop, const Machine& machine);

// The casts and the product that one instruction absorbs as it adds `term` into a scalar.
ir::Values absorbed_by_sum(ir::Value term);
// Whether none of those parts changes a value, as a negative number widened as unsigned would.
bool is_exact_sum(ir::Value term);

}  // namespace lanefold::target
