// Searches the register tiles of a nest for the cheapest, and picks the loops to thread.
#pragma once

#include "schedule/cpu/cost.h"

namespace lanefold::schedule {

struct Binding {
    std::vector<Tile> tiles;  // over disjoint parts of the nest
    LoopSet threaded = 0;
    LoopSet cut_too = 0;       // for threads, where the threaded loop around them is short
    bool is_repeated = false;  // the nest stands in a loop

    // The tile whose outermost loop is this one or encloses it, or else plain scalar code.
    Tile tile_around(const Nest& nest, int loop) const;
};

struct Allowance {
    bool panels = true;
    bool threads = true;
};

Binding choose_binding(const Nest& nest, const target::Settings& settings, Allowance allowance);

// The same tiles and threads, if the planner could have chosen them.
std::optional<Binding> confirm_binding(const Nest& nest, const target::Settings& settings,
                                       Allowance allowance, const Binding& wanted);

// The loads that a tile reads from panels.
std::vector<const ir::Statement*> packed_loads(const Nest& nest, const Tile& tile);
// The outermost loop that a tile changes.
int root_of(const Nest& nest, const Tile& tile);

}  // namespace lanefold::schedule
