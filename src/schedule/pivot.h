// In `d[i, j] = min(d[i, j], d[i, k] + d[k, j])`, every iteration of j reads d[i, k], and only one
// of them writes it. That iteration is the loop's pivot.
#pragma once

#include "ir/kernel.h"

namespace lanefold::schedule {

ir::Value pivot_of(const ir::Statement& loop);  // null if it has none

}  // namespace lanefold::schedule
