// For small code: loops become functions, so that equal ones are in a program only once.
#pragma once

#include "ir/kernel.h"

namespace lanefold::lower {

// Takes each nest that has a twin or that `is_from_a_helper`, which other kernels may call too. No
// analysis may follow, since the functions know nothing of their arguments.
void share_nests(ir::Kernel& kernel, const std::function<bool(ir::Position)>& is_from_a_helper);

}  // namespace lanefold::lower
