// Tests that have one outcome for a whole run of a loop.
#pragma once

#include "schedule/rewrite.h"

namespace lanefold::schedule {

// The clauses of its branches and of its stores' gates that do not change in it, in program order.
ir::Values invariant_tests(const ir::Statement& loop);

// The test that holds where this one fails, as the simplifier spells it.
ir::Value opposite(ir::Value test);

// Replaces the test by that outcome, and so whatever plainly follows from it.
ir::Substitution assuming(ir::Value test, bool outcome);

// Applies that, and drops the accesses and arms which then never run.
void drop_untaken(ir::Block& block, ir::Substitution& known);

// The loop without what that outcome rules out.
ir::Statement given(ir::Statement loop, ir::Value test, bool outcome);

bool does_nothing(const ir::Statement& loop);

}  // namespace lanefold::schedule
