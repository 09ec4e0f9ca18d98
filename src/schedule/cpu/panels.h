// Cache blocking with packed operands.
//
// The vector loop is cut into blocks of columns. A load that another loop repeats is first copied,
// for one block, into a panel that fits the second cache and is contiguous along the lanes.
#pragma once

#include "schedule/cpu/nest.h"
#include "schedule/model.h"
#include "schedule/rewrite.h"

namespace lanefold::schedule {

// Whether all that a load reads during a run of `loop` can be read ahead of it: the loops between
// them form a box, and nothing else decides what is read. The caller sees that it is not written.
bool is_packable(const ir::Statement& loop, const ir::Statement& load);

// Whether blocks of a loop may run outside the loop around it.
bool may_block_outside(const Nest& nest, int loop);

struct Panels {
    ir::ValueSet loads;  // their results
    bool is_outside;     // the vector loop is the root's sole inner loop, not the root
    ir::Value cycles;    // of the whole nest; null for no threads
};

// When packing pays, and its memory is within bounds.
ir::Value is_worth_packing(const ir::Statement& root, const Panels& panels, const Model& model);

// `finish` builds the root loop of one block.
void build_with_panels(ir::Builder& build, const ir::Statement& root, const Panels& panels,
                       const Model& model, const std::function<void(const ir::Statement&)>& finish);

}  // namespace lanefold::schedule
