// Loops that together walk their arrays in one straight line.
#pragma once

#include "schedule/rewrite.h"

namespace lanefold::schedule {

using PerfectNest = std::span<const ir::Statement* const>;

// The loops from the root inward that hold nothing but the next one, and hand it their
// accumulators.
std::vector<const ir::Statement*> perfect_nest(const ir::Statement& root);

struct DenseWalk {
    ir::Value holds;             // at run time; null if it never does
    bool is_elementwise = true;  // every access is at the loops' own indices, and there is no other
};

// The last subscripts of each access that moves must be the loops' indices. The first of them may
// be shifted. `is_local` tells what is not yet known where the test will be made.
DenseWalk dense_walk(PerfectNest loops, ir::DependsOn& is_local);

// Whether at least the two innermost loops will be elementwise, once their checks are gone.
bool is_elementwise(const ir::Statement& nest);

}  // namespace lanefold::schedule
