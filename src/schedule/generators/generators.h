// A generator looks for nests that would gain from some plan, and proposes its steps. It needs no
// test of legality: the primitives refuse what is not, and the whole proposal is then dropped.
#pragma once

#include "schedule/plan/draft.h"

namespace lanefold::schedule {

// While each nest is still whole, under its guard.
void join_neighbours(Planning& planning);

// Before sums have moved into accumulators.
void fuse_by_bands(Planning& planning);
void coalesce_dense_loops(Planning& planning);
void block_recurrences(Planning& planning);
void isolate_products(Planning& planning, bool may_buffer);
void order_by_memory(Planning& planning);
void lift_parallel_loops(Planning& planning);
void cut_at_pivots(Planning& planning);

// After that.
void privatize_sums(Planning& planning);
void expand_scratch_arrays(Planning& planning);
void thread_long_sums(Planning& planning);
void stream_rows(Planning& planning);
void transpose_operands(Planning& planning);
void block_sums(Planning& planning);
void thread_recurrences(Planning& planning);
void unswitch_loops(Planning& planning);

// Once innermost loops have their last form.
void tile_time_loops(Planning& planning);
void overlap_rows(Planning& planning);
void stage_sequential_loops(Planning& planning);

// Last of all.
void bind_nests(Planning& planning);

// The proposal as a rewrite of loops.
inline LoopRewrite proposing(Planning& planning, Proposal proposal) {
    return [&planning, proposal = std::move(proposal)](ir::Statement& loop, analysis::Facts& facts,
                                                       ir::Builder& build) {
        return planning.propose(loop, facts, build, proposal);
    };
}

}  // namespace lanefold::schedule
