// Finds loads that hardware prefetchers do not follow: those that walk down the columns of an
// array, and those of rows that a list picks.
#pragma once

#include <vector>

#include "ir/walk.h"

namespace lanefold::target {

// The bytes from `first` to `last` past `address` are read in this iteration, and `step` bytes
// further on in the next.
struct ColumnWalk {
    ir::Value address;
    ir::Value step;
    int64_t first;
    int64_t last;
};

inline constexpr int prefetch_distance = 20;  // iterations

// Needs flattened addresses. Memory in `scratch` is taken to be in cache already.
std::vector<ColumnWalk> column_walks(const ir::Statement& loop, const ir::ValueSet& scratch);

// In `for k: for c: table[picks[k], c]`, how to find the row of a later k.
struct PickedRow {
    const ir::Statement* pick;  // the load
    // What to compute again for that k, in order and ending in the row's address. Each is the
    // pick's result, an operation, or a variable that usually equals the second value.
    std::vector<std::pair<ir::Value, ir::Value>> steps;
};

inline constexpr int picks_ahead = 6;
inline constexpr int lines_of_a_picked_row = 3;  // the hardware goes on from there

// Rows that are also written are left out, since they are mostly a few sums.
std::vector<PickedRow> picked_rows(const ir::Statement& loop);

}  // namespace lanefold::target
