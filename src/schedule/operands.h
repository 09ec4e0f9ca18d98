// How the sums of a nest read their operands.
#pragma once

#include "schedule/rewrite.h"

namespace lanefold::schedule {

// The loop after the leading loads of `columns`, if it is innermost, only folds values, and has the
// same range in each iteration. Else null.
const ir::Statement* sum_in(const ir::Statement& columns);

// The bytes of one term's elements, in the matrices whose columns the sum walks down.
int bytes_down_columns(const ir::Statement& columns, const ir::Statement& sum);

// A load in `terms` that the loop between it and `rows` repeats, and that neighbouring rows would
// find side by side. Else null.
const ir::Statement* column_walk(const ir::Statement& rows, const ir::Statement& terms);

}  // namespace lanefold::schedule
