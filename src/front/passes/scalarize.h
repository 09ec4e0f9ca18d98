// Keeps in variables the fields of each object that nothing else can reach.
//
//     p = allocate; p.x = 1              x = 1
//     for i: p.x += i             ->     x = for i with (x): x + i
#pragma once

#include "ir/kernel.h"

namespace lanefold::front {

// If no object is left, it also removes each ir::Op::Owned, so that lists are arrays like any
// other.
void scalarize(ir::Kernel& kernel, bool may_keep_owners, bool must_keep_owners);

}  // namespace lanefold::front
