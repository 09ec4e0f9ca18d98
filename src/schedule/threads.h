// Cuts a loop into chunks for threads.
//
// The number of chunks follows from the amount of work alone, and partial results merge in chunk
// order. So the result does not depend on how many threads there are.
#pragma once

#include "schedule/rewrite.h"

namespace lanefold::schedule {

// Below two chunks of this much, a dispatch costs more than it saves.
inline constexpr double cycles_per_chunk = 10000;

// Builds the iterations [begin, end) of a loop from the given accumulators, and returns its
// results.
using RangeBuilder =
    std::function<ir::Values(ir::Value begin, ir::Value end, const ir::Values& initial)>;

// The cycles that one run of a loop takes, as an F32 that can be computed ahead of it.
// `own_cycles` is the cost of one iteration of each loop's own body, by its first argument.
ir::Value cycles_of(const ir::Statement& loop, const ir::ValueMap<double>& own_cycles);

struct Threading {
    ir::Value cycles;
    int64_t granule = 1;  // chunks hold whole multiples of this many iterations, but for the last
    // Keeps a copy for short runs, which then skip the call into the runtime.
    bool with_inline_copy = false;
};

ir::Values build_threaded(ir::Builder& build, const ir::Statement& loop, const Threading& threading,
                          const RangeBuilder& range);

}  // namespace lanefold::schedule
