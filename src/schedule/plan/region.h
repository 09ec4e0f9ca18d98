// The iterations that a chain of loops covers, and memory with one element for each.
#pragma once

#include "schedule/plan/draft.h"

namespace lanefold::schedule {

using Loops = std::span<ir::Statement* const>;

struct Range {
    ir::Value begin;
    ir::Value end;
};

// The largest or least that a bound is over all iterations of those loops, outermost first. It
// still holds their indices where it does not rise or fall steadily with them.
ir::Value extreme_of(ir::Value bound, Loops around, bool largest);

// What the ranges of a loop cover together.
Range hull_of(const ir::Statement& loop, Loops around);

// Refuses unless the bounds of each loop are so small that sums of a few of them cannot wrap.
void require_modest_bounds(const Site& site, Loops chain);

// A value that waits in memory, for each iteration of a chain of loops.
struct Buffer {
    ir::Value array;
    ir::Values subscripts;  // in terms of the chain's indices
    ir::Value gate;         // where it may be used, or null for everywhere
};

// `copies` gives it a first axis, whose subscript the caller adds. It may be 0.
Buffer allocate_buffer(ir::Builder& build, Loops chain, ir::Type type, ir::Value copies = {});
// Refuses unless allocate_buffer can hold such a value.
void require_buffer(const Site& site, Loops chain, ir::Type type);

}  // namespace lanefold::schedule
