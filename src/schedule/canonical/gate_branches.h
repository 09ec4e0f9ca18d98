#pragma once

#include "ir/kernel.h"

namespace lanefold::schedule {

// An innermost loop with each branch turned into gates on what it held. It must not allocate.
ir::Statement without_branches(const ir::Statement& loop);

}  // namespace lanefold::schedule
