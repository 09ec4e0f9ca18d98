// Places a kernel's temporaries in memory that its caller gives, for targets that have no heap.
#pragma once

#include "analysis/polynomial.h"
#include "ir/walk.h"
#include "target/settings.h"

namespace lanefold::schedule {

// The size of this temporary has no bound in terms of the kernel's parameters.
struct UnboundedSize {
    ir::Position position;
};

// Before any pass, while counting loops are still plain: a temporary whose size such a loop counts
// asks for the most that it could count instead.
void bound_counted_sizes(ir::Kernel& kernel);

// Replaces every Allocate but those in `on_stack`, and zeroes memory with loops. Returns a number
// of bytes that is always enough, over the magnitudes of the integer parameters. With fewer, the
// kernel raises MemoryError where it runs out. Throws UnboundedSize.
analysis::Polynomial use_workspace(ir::Kernel& kernel, ir::Value address, ir::Value bytes,
                                   const ir::ValueSet& on_stack, const target::Machine& machine);

}  // namespace lanefold::schedule
