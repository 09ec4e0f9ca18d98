// Sizes of loops, as values that the host can compute ahead of them.
#pragma once

#include "ir/walk.h"

namespace lanefold::schedule {

ir::Value trips_of(const ir::Statement& loop);  // of a For, as an I64

// Roughly the instructions in a block, with each loop's body counted once.
int count_operations(const ir::Block& block);

// The cycles that one run of a loop takes, as an F32 that can be computed ahead of it.
// `own_cycles` is the cost of one iteration of each loop's own body, by its first argument.
ir::Value cycles_of(const ir::Statement& loop, const ir::ValueMap<double>& own_cycles);

// Upper estimates for the loops of one nest. A bound that moves with the loops around it is taken
// at their ends, and one that is read from memory is guessed.
class Work {
public:
    Work(ir::Context& context, const ir::Statement& nest);

    bool has_fixed_range(const ir::Statement& loop);
    ir::Value trips(const ir::Statement& loop);  // an I64

    // The iterations of all the loops that the block holds, as an F64.
    ir::Value iterations(const ir::Block& block);
    ir::Value iterations(const ir::Statement& loop);

private:
    ir::Context& context_;
    ir::DependsOn is_local_;
    ir::Substitution at_first_;
    ir::Substitution at_last_;
};

}  // namespace lanefold::schedule
