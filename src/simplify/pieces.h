// Cutting a loop into pieces that run one after another.
#pragma once

#include "analysis/facts.h"
#include "ir/kernel.h"

namespace lanefold::simplify {

// A border that is no wider is not worth scheduling.
inline constexpr int64_t max_border_width = 64;

// Appends a copy of the loop over another range, which goes on from the last piece's results.
void add_piece(std::vector<ir::Statement>& pieces, const ir::Statement& loop, ir::Value begin,
               ir::Value end, bool is_plain);

// A subscript (shift + i) % n or (shift - i) % n, which may wrap anywhere in the loop over i.
struct Wrap {
    ir::Value remainder;
    bool rises;
};

// The remainders in subscripts that follow the index of a loop.
ir::Values moving_remainders(const ir::Statement& loop);
// Those of them that are wraps, in a loop with a step of 1, unless there are too many.
std::vector<Wrap> wraps_of(const ir::Statement& loop, analysis::Facts& facts);
// Pieces in which each wrap is a plain sum.
std::vector<ir::Statement> split_at_wraps(const ir::Statement& loop, const std::vector<Wrap>& wraps,
                                          analysis::Facts& facts);

}  // namespace lanefold::simplify
