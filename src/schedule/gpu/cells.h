// Device memory for scalars that pass from one launch to another, and for threads' own arrays.
#pragma once

#include "ir/builder.h"

namespace lanefold::schedule::gpu {

// A cell takes 8 bytes and holds a scalar of any type.
ir::Value allocate_cells(ir::Builder& build, ir::Value count);
ir::Value cell_at(ir::Value cells, ir::Operand number);
ir::Value load_cell(ir::Builder& build, ir::Value cell, ir::Type type, ir::Value gate = {});
void store_cell(ir::Builder& build, ir::Value cell, ir::Value value, ir::Value gate = {});

// The arrays that a loop allocates can live in a block that each thread has to itself, if their
// sizes are known ahead and none outlives its iteration.
struct Scratch {
    ir::Value bytes;  // for one thread; null if there can be no such block
    ir::Value fits;   // whether they are few enough
};
Scratch scratch_of(ir::Context& context, const ir::Statement& loop);

// Moves what the builder's last statement, a launch, allocates into such blocks.
void give_scratch(ir::Builder& build);

}  // namespace lanefold::schedule::gpu
