// Where the checks of a loop stand, which decides how lanes can report the first error.
#pragma once

#include <span>

#include "ir/kernel.h"

namespace lanefold::analysis {

// Whether all its checks raise the same error, so that their order cannot show.
bool has_one_error(const ir::Statement& loop);

// Whether its checks stand side by side in its own body.
bool has_adjacent_checks(const ir::Statement& loop);

// The body up to its last check, if that writes nothing and has few checks. A step of lanes may
// then run it again, one iteration at a time. Otherwise it is empty.
std::span<const ir::Statement> repeatable_start(const ir::Statement& loop);

// Lanes leave an inner loop together. If a later iteration never ends it, an earlier one never gets
// to a check beyond it. Gives how many inner loops stand around the deepest such loop, or -1.
int depth_of_wait_before_check(const ir::Statement& loop);

}  // namespace lanefold::analysis
