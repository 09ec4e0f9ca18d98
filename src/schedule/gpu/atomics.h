// Turns `totals[label[i]] += x[i]` into one indivisible update, so that iterations may run at once.
#pragma once

#include "ir/kernel.h"
#include "target/settings.h"

namespace lanefold::schedule::gpu {

// Changes the loop and returns true if all that it does with each of `arrays` is to update
// elements by one operation, at places that depend on data. Otherwise it leaves the loop alone.
// With `may_be_narrow` the caller must then move the updates of narrow elements to wider ones.
bool make_atomic(ir::Statement& loop, const ir::Values& arrays, const target::Settings& settings,
                 std::vector<ir::Remark>& remarks, bool may_be_narrow = false);

}  // namespace lanefold::schedule::gpu
