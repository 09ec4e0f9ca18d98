#pragma once

#include "ir/kernel.h"

namespace lanefold::schedule {

// Whether the nest could go on safely past any of its checks that fails.
bool has_only_value_checks(const ir::Statement& nest);

}  // namespace lanefold::schedule
