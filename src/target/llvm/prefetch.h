// Finds loads that walk down the columns of an array, which hardware prefetchers do not follow.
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

}  // namespace lanefold::target
