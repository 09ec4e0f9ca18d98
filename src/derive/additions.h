// The reverse of a load adds to an element of a shadow. Until `lower_additions` that is one store,
// marked atomic, so that it can be moved. Its `number` tells in how many of the loops around it
// nothing but other additions touches its array.
#pragma once

#include "derive/blocks.h"

namespace lanefold::derive {

void add_to_element(ir::Builder& build, ir::Value array, const ir::Values& subscripts,
                    ir::Value amount, ir::Value gate = {}, int free_loops = 0);
inline bool is_addition(const ir::Statement& statement) { return statement.atomic.has_value(); }
bool is_same_place(const ir::Statement& a, const ir::Statement& b);

// One addition for each place in a loop's body, if it may move within so many loops. Its place may
// use only what is known at the start of the body.
Statements movable_additions(const ir::Statement& loop, int free_loops);

// Leaves one addition to the place, at the end of a block that holds no loop. Its amount is zero
// where its gate is false.
ir::Statement& merge_additions(ir::Block& block, ir::Statement place);

// Additions to one place throughout an innermost loop become a sum, which is added after it.
void sum_fixed_additions(ir::Statement loop, ir::Builder& build);

// See coordinates.cpp.
void unroll_coordinates(ir::Block& block, ir::Context& context);
void buffer_columns(ir::Block& block, ir::Context& context);  // it skips sums that are zero

// The first nest that adds to a zeroed array stores instead, if it comes to each element once. The
// array is then zeroed only if the nest leaves some of it out.
void skip_zeroing(ir::Block& block);

void lower_additions(ir::Block& block, ir::Context& context);

}  // namespace lanefold::derive
