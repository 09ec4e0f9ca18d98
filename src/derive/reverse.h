// Reverse mode. The region runs as it was written and keeps what cannot be had again; then each
// statement, from the last, passes the derivative of the output back to its operands.
#pragma once

#include "derive/edges.h"

namespace lanefold::derive {

struct Setting {
    bool is_nested;  // the result will be differentiated in turn
    Memory memory;
};

// The region's first yield is the output, and its pointers have their shadows. This appends the
// reverse sweep, and gives the derivative for each of the floats. Those of arrays are added to
// their shadows, by the additions of additions.h.
ir::Values add_reverse_sweep(ir::Kernel& region, const ir::Values& floats, const Activity& activity,
                             Tangents& shadows, Edges& edges, Setting setting);

// Rearranges the nests of a reverse sweep whose iterations are marked as unordered, so that
// different iterations add to different elements.
void untangle(ir::Kernel& region, bool is_nested);

}  // namespace lanefold::derive
