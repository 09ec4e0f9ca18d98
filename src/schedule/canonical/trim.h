// Turns the conditions in a filter's loops into their bounds.
#pragma once

#include "analysis/facts.h"
#include "ir/walk.h"

namespace lanefold::schedule {

struct IndexRange {
    ir::Value begin;
    ir::Value end;

    // Leaves out the indices at which `gap` is negative, if it is linear and otherwise fixed.
    bool keep_where(const analysis::Polynomial& gap, ir::Value index, ir::DependsOn& varies,
                    analysis::Facts& facts);
};

// The indices of all the loops in the sums that `trim` would change.
ir::ValueSet loops_to_trim(const ir::Kernel& kernel);

}  // namespace lanefold::schedule
