// Finds the two loops of a band along which tiles would share the most loads.
#pragma once

#include <array>
#include <optional>

#include "schedule/gpu/band.h"

namespace lanefold::schedule::gpu {

// One of the two tiled loops. Side 0 runs along the lanes.
struct Side {
    size_t level;
    const ir::Statement* loop;
    ir::Value begin;  // of the box around its ranges
    ir::Value count;
};

struct Tiling {
    Band band;
    std::array<Side, 2> sides;
    bool is_triangle = false;  // the inner of the two loops has one bound that moves with the outer
    int operations = 0;        // in one iteration of the band, not counting trips
    int carried_words = 0;     // the most that an inner loop accumulates
    int loads = 0;             // the most in one iteration of an inner loop
    ir::Value depth;           // the least trips of a loop that is staged
};

std::optional<Tiling> find_tiling(ir::Context& context, const Band& band);

}  // namespace lanefold::schedule::gpu
