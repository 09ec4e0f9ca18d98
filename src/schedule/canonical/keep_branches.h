#pragma once

#include "ir/kernel.h"
#include "target/settings.h"

namespace lanefold::schedule {

// Marks the branches of loops that will stay scalar, so that the simplifier leaves them be.
void keep_branches(ir::Kernel& kernel, const target::Settings& settings);

}  // namespace lanefold::schedule
