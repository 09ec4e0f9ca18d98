// Restates a kernel for IR text of version 2, where only the affine forms take an index.
//
// In memory any integer operation may: version 1 allowed it, and the passes make use of it.
#pragma once

#include "ir/kernel.h"

namespace lanefold::ir {

// The same kernel, in the same context. Each index in it is a variable, a literal, the cast of a
// natural, a sum, difference or negation, or an index multiplied or divided by one of the middle
// two. Anything else sees an index only through a cast. If some index cannot be put so, all become
// I64, which gives up only the promise that they do not overflow.
Kernel with_opaque_indices(const Kernel& kernel);

}  // namespace lanefold::ir
