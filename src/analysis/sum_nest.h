// Reads a nest that does nothing but add up one integer term, as that of a convolution does.
#pragma once

#include <optional>

#include "ir/walk.h"

namespace lanefold::analysis {

// for each of `loops`: if condition: total += term
struct SumNest {
    std::vector<const ir::Statement*> loops;  // outermost first, with unit steps and fixed ranges
    std::vector<const ir::Statement*> loads;
    ir::Values totals;  // every variable that holds the sum so far
    ir::Value condition;
    ir::Value term;

    ir::Value trips(size_t loop) const;
    const ir::Statement* load_of(ir::Value value) const;
};

std::optional<SumNest> sum_nest(const ir::Statement& loop);

// The indices of the loops in sums of narrow products, of which one factor is the same for all the
// channels that a loop around them runs over. It is a guess, which holds before the guard too.
ir::ValueSet inner_loops_of_layers(const ir::Block& block);

}  // namespace lanefold::analysis
