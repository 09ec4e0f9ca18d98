// Moves loops inward, for whatever reason a target has.
#pragma once

#include <functional>
#include <string>

#include "analysis/facts.h"

namespace lanefold::schedule {

// The remark for `explain` if the two loops are better swapped, or else an empty string. Their
// shape allows the swap; their dependences are looked at afterwards.
using ReasonToSwap = std::function<std::string(const ir::Statement& outer,
                                               const ir::Statement& inner, analysis::Facts& facts)>;

// Moves each loop inside its sole inner loop, for as long as there is a reason and it is legal.
void sink_loops(ir::Kernel& kernel, const ReasonToSwap& reason);

// The nest with its two outer loops swapped. The loads between them move inside both.
ir::Statement swapped(ir::Statement outer);

}  // namespace lanefold::schedule
