// The reverse of a block is first written as if the variables of the forward block were still
// there. Each of them is then computed again if it can be, and else kept.
#pragma once

#include "derive/overwrites.h"

namespace lanefold::derive {

enum class Replay : uint8_t {
    Loads,   // and allocations that only the reverse sweep writes
    Arrays,  // also branches, and loops that fill arrays of the block's own
    Loops,   // also those that only give numbers
};

// Puts a copy of the statements that `back` needs, and that would give the same again, at its
// start.
void replay(const ir::Block& forward, ir::Block& back, Replay depth, const Overwrites& overwrites,
            const std::shared_ptr<ir::Context>& context);

// What the loop stores in arrays that nothing else writes, `back` reads from there.
void read_back_results(const ir::Statement& loop, const ir::ValueSet& written_once,
                       ir::Block& back);

// The variables that `forward` itself defines and `back` uses, in a stable order.
ir::Values missing_from(const ir::Block& back, const ir::Block& forward);

// The fewest bytes of values from which `back` can compute all that it needs of those variables.
// Only nodes with an id below `first_reverse_node` can be computed in the forward sweep.
ir::Values values_to_keep(const ir::Block& back, const ir::Values& missing,
                          uint32_t first_reverse_node);

}  // namespace lanefold::derive
