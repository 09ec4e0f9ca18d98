// Which barriers may be held where.
#pragma once

#include "sass/model/flow.h"

namespace lanefold::sass {

// The barriers that some path leaves set as each instruction is reached, before its own waits.
// With `by_ordering`, only those that an ordering instruction has set.
std::vector<BarrierSet> barriers_held(const Kernel& kernel, const Graph& graph,
                                      bool by_ordering = false);

}  // namespace lanefold::sass
