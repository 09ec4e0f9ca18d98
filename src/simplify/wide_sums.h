// Sums of Python ints whose terms have no useful bound. An excess reads the sum so far, and so
// would keep such a loop from running in pieces.
#pragma once

#include "ir/builder.h"

namespace lanefold::simplify {

// The places of the excess accumulators that belong to sums which nothing else in the loop reads.
std::vector<size_t> find_wide_sums(const ir::Statement& loop);

// Appends the loop with plain sums in place of those, which must start from 0. Gives its results.
ir::Values build_split_sums(ir::Builder& build, ir::Statement loop,
                            const std::vector<size_t>& sums);

// Whether it has so few terms that those plain sums cannot overflow.
ir::Value may_split_sums(const ir::Statement& loop, const std::vector<size_t>& sums);

}  // namespace lanefold::simplify
