// Jams the rows of a nest whose inner range slides with the row.
#pragma once

#include "schedule/cpu/nest.h"
#include "schedule/rewrite.h"

namespace lanefold::schedule {

// Whether a value only rises or only falls with the index of `loop`, and depends on nothing else in
// it.
bool is_monotonic(ir::Value value, const ir::Statement& loop, analysis::Facts& facts);

// The indices of the sums within a loop that have one bound fixed and one monotonic in it.
ir::ValueSet sliding_sums(const ir::Statement& loop, analysis::Facts& facts,
                          const target::Machine& machine);

// Whether `inner` is all of `outer`'s body, and its range alone slides with `outer`.
bool is_triangle(const Nest& nest, int outer, int inner);

// Builds a loop that is marked for copies. For each group of rows the range that they share runs
// jammed, and each row then runs what it has beyond that.
void build_jammed_triangle(ir::Builder& build, const ir::Statement& rows);

}  // namespace lanefold::schedule
