// Turns gates and selects back into branches, the inverse of what the simplifier does:
//
//     x = load a[i] when c               r = if c { x = load a[i]; store b[i] = x; yield x * x }
//     store b[i] = x when c       ->         else { yield 0 }
//     yield select(c, x * x, 0)          yield r
//
// Values float, so whatever only one arm needs is then computed in that arm.
#pragma once

#include "schedule/rewrite.h"

namespace lanefold::schedule {

struct Branching {
    const target::Machine& machine;
    bool takes_gates;     // else only selects, and the gates of a gather, become branches
    double least_saving;  // the cycles that the arm of a select must cost
    std::function<bool(ir::Value)> may_test;
};

// For the body of a loop, but not for the loops inside. Gives the tests of the new branches that
// the original body computes too.
ir::Values form_branches_in(ir::Statement& loop, const Branching& branching);

}  // namespace lanefold::schedule
