// Which accesses may run although the program would have skipped them.
#pragma once

#include <unordered_set>

#include "analysis/facts.h"

namespace lanefold::analysis {

// The chunks and blocks of a loop run from max(cut, begin) to min(cut, end). This assumes only
// that the index lies between begin and end, so that proofs do not get lost in the cuts.
void assume_clamped_range(const ir::Statement& loop, Facts& facts);

bool is_in_range(const ir::Statement& access, Facts& facts);

// An extent whose last row may be only partly there. No subscript can be proved to lie below it,
// and no pass may visit all the elements of an array that has one.
ir::Value overstated_extent(ir::Value rows);
bool has_overstated_extent(ir::Value array);

// The accesses in a loop that are in range in every iteration, whatever its conditions and its
// own Exits decide. Stores count only when they are contiguous, since lanes that are off would
// write back what they read. `facts` are those just before the loop.
std::unordered_set<const ir::Statement*> unconditional_accesses(const ir::Statement& loop,
                                                                Facts& facts);

}  // namespace lanefold::analysis
