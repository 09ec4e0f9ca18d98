// What the plans share for a band that does little but move memory.
#pragma once

#include "schedule/gpu/jam.h"
#include "schedule/gpu/plans.h"

namespace lanefold::schedule::gpu {

// The iteration with these numbers, counted from 0. If it `may_be_outside` the band, it repeats the
// nearest one.
Jam::Copy copy_at(const Band& band, const ir::Values& numbers, bool may_be_outside);

// For loads that are contiguous across the direction of the lanes, if there are any.
std::optional<Version> plan_turn(const Site& site, const Band& band, size_t lanes);

}  // namespace lanefold::schedule::gpu
