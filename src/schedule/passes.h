// The passes that decide how loops run. docs/scheduling.md describes them.
#pragma once

#include "ir/kernel.h"
#include "schedule/plan/plan.h"

namespace lanefold::schedule {

// Fuses products into the float sums that the math mode lets be fused.
void fuse_multiply_add(ir::Kernel& kernel, const target::Settings& settings);

// Replaces short loops of constant length by copies of their bodies.
void unroll(ir::Kernel& kernel, const target::Settings& settings);

// Unrolls by four the tiny innermost loops that the plan left scalar, whose own upkeep would
// otherwise be half their time.
void unroll_scalar(ir::Kernel& kernel, const target::Settings& settings);

// Takes two steps at a time in a loop that swaps its arrays, so that they stay put.
void unswap(ir::Kernel& kernel, const target::Settings& settings);

// Adds a version for three colours or coordinates to a nest whose innermost loop runs over a last
// axis.
void specialize_channels(ir::Kernel& kernel, const target::Settings& settings);

// Versions a nest on the stride of arrays that look interleaved, as p[j, 0], p[j, 1], p[j, 2] do.
void specialize_strides(ir::Kernel& kernel, const target::Settings& settings);

// Threads the loops that are promised to allow it, and those that only their calls keep serial.
void thread_loops(ir::Kernel& kernel, const target::Settings& settings);

// Threads a loop whose iterations each write their own segment of an array, by a test of the data.
void thread_segments(ir::Kernel& kernel, const target::Settings& settings);

// Frees a nest from the order of checks that only test values, as that of a square root does.
void unorder_checks(ir::Kernel& kernel, const target::Settings& settings);

// Each applies a plan and returns it. `fuse` joins neighbouring nests; `shape` chooses which loops
// there are and their order; `divide` cuts them up for caches and threads, once sums are in
// accumulators; `overlap` interleaves the steps of sequential loops; and `schedule` binds loops to
// lanes and threads.
Plan fuse(ir::Kernel& kernel, const target::Settings& settings);
Plan shape(ir::Kernel& kernel, const target::Settings& settings);
Plan shape_for_gpu(ir::Kernel& kernel, const target::Settings& settings);
Plan divide(ir::Kernel& kernel, const target::Settings& settings);
Plan overlap(ir::Kernel& kernel, const target::Settings& settings);
Plan schedule(ir::Kernel& kernel, const target::Settings& settings);

// Runs an inner loop that is symmetric in the two loops around it for one triangle only.
void mirror(ir::Kernel& kernel, const target::Settings& settings);

// Keeps in an accumulator what a loop would otherwise store and load again, or load twice.
void carry_loads(ir::Kernel& kernel, const target::Settings& settings);

// Lets `best = max(x, best)` on floats be vectorized.
void commute_extremes(ir::Kernel& kernel, const target::Settings& settings);

// Turns small branches on loaded data into gates, which cannot be mispredicted.
void gate_branches(ir::Kernel& kernel, const target::Settings& settings);

// Turns the gates and dear selects of scalar loops back into branches, wherever those are
// predicted.
void form_branches(ir::Kernel& kernel, const target::Settings& settings);

// Adds up small integers in 32 bits, a block of iterations at a time.
void narrow_sums(ir::Kernel& kernel, const target::Settings& settings);

// Narrows the loops of a sum to the range in which its conditions hold.
void trim(ir::Kernel& kernel, const target::Settings& settings);

// Turns a layer of integer sums, with offsets and borders, into plain dot products and a loop that
// finishes them.
void form_dot_products(ir::Kernel& kernel, const target::Settings& settings);

// Turns a run of stores to neighbouring elements, whose values are computed alike, into one vector.
void pack_stores(ir::Kernel& kernel, const target::Settings& settings);

// Moves a store that runs only just before a `break` behind its loop.
void sink_last_stores(ir::Kernel& kernel, const target::Settings& settings);

// Moves accesses whose place does not change out of their loop; a stored one becomes an
// accumulator.
void promote(ir::Kernel& kernel, const target::Settings& settings);

// In a marked loop, lets the iterations of a step run together over most of a sum whose range
// slides.
void share_ranges(ir::Kernel& kernel, const target::Settings& settings);

}  // namespace lanefold::schedule
