// Keeps the compile time of a kernel with hundreds of loop nests in bounds.
#pragma once

#include "ir/kernel.h"

namespace lanefold::front {

// Nests that differ only in what they are given become calls of one function. If there are still
// hundreds, their versions for rare cases are left plain. A shorter kernel stays as it is.
void share_twin_nests(ir::Kernel& kernel);

}  // namespace lanefold::front
