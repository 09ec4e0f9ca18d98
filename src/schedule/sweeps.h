// The body of a time loop as sweeps over rows, and how far each must trail those before it.
#pragma once

#include "schedule/rewrite.h"

namespace lanefold::schedule {

struct Sweeps {
    // The time loop. Work on a single row, such as a source term or an edge, is a sweep of one
    // trip.
    ir::Statement steps;
    std::vector<int64_t> lags;  // in rows, behind the first sweep of the same step
    int64_t lag_per_step = 1;
    size_t count_of_whole_ones = 0;
    ir::Value row_bytes;  // over all arrays
};

// Nothing unless each row needs only nearby rows of earlier sweeps.
std::optional<Sweeps> sweeps_of(const ir::Statement& steps, analysis::Facts& facts);

}  // namespace lanefold::schedule
