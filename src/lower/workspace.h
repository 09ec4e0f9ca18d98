// Places a kernel's temporaries in memory that its caller gives, for targets that have no heap.
#pragma once

#include "analysis/polynomial.h"
#include "ir/walk.h"
#include "target/settings.h"

namespace lanefold::lower {

// The size of this temporary has no bound in terms of the kernel's parameters.
struct UnboundedSize {
    ir::Position position;
};

// Before any pass, while loops are still plain: a temporary whose size a loop counts or carries
// asks for the most that it could be instead.
void bound_counted_sizes(ir::Kernel& kernel);

// Replaces every Allocate but those in `on_stack`, and zeroes memory with loops. The sum of what
// it returns, over the magnitudes of the integer parameters, is always enough bytes. With fewer,
// the kernel raises MemoryError where it runs out. Throws UnboundedSize.
std::vector<analysis::Polynomial> use_workspace(ir::Kernel& kernel, ir::Value address,
                                                ir::Value bytes, const ir::ValueSet& on_stack,
                                                const target::Machine& machine);

}  // namespace lanefold::lower
