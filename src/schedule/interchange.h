// Moves loops inward, for whatever reason a target has.
#pragma once

#include <functional>
#include <optional>
#include <string>

#include "analysis/facts.h"

namespace lanefold::schedule {

// The remark for `explain` if the two loops are better swapped, or else an empty string. Their
// shape allows the swap; their dependences are looked at afterwards.
using ReasonToSwap = std::function<std::string(const ir::Statement& outer,
                                               const ir::Statement& inner, analysis::Facts& facts)>;

// Moves each loop inside its sole inner loop, for as long as there is a reason and it is legal.
void sink_loops(ir::Kernel& kernel, const ReasonToSwap& reason);

// Whether a loop has a sole inner loop of a fixed range, and neither is marked, raises or stops.
bool is_rectangle(const ir::Statement& outer);

// Whether the columns of a rectangle depend on each other in a way that keeps them from lanes.
bool has_sequential_columns(const ir::Statement& outer, analysis::Facts& facts);

// The rows of a rectangle may run side by side if each trails the one above by so many columns.
// With no lag, its loops may swap places.
std::optional<int> least_lag(const ir::Statement& outer, analysis::Facts& facts, int most);

// The nest with its two outer loops swapped. The loads between them move inside both.
ir::Statement swapped(ir::Statement outer);

}  // namespace lanefold::schedule
