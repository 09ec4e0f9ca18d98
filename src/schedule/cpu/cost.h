// The part of the model that prices instructions: cycles for a nest under a register tile.
#pragma once

#include "schedule/cpu/nest.h"
#include "schedule/model.h"

namespace lanefold::schedule {

// Of one operation on one register.
struct Price {
    double latency;
    double simple;    // slots on the ports that add, compare and blend
    double multiply;  // slots on the ports that also multiply
    double divide;    // cycles of the divider
    bool is_lane_by_lane;
};

Price price_of(ir::Value operation, const target::Machine& machine);

// `copies` vectors of `lanes` along one loop, times `rows` iterations of another.
struct Tile {
    int vector_loop = -1;
    int lanes = 1;
    int copies = 1;
    int jam_loop = -1;
    int rows = 1;
    bool packs = false;  // the loads that wants_panel picks are read from panels
    bool operator==(const Tile&) const = default;
};

// The loop across which a load could be read from a packed panel again and again, or -1.
int reuse_loop(const Nest& nest, const Access& load, int owner, int vector_loop);
bool wants_panel(const Nest& nest, const Access& load, int owner, int vector_loop);

struct Estimate {
    double cycles = 0;
    const char* bound = "";  // what limits the hottest loop
    double hottest = 0;
};

// For one run of a loop and those inside it.
Estimate estimate(const Nest& nest, int loop, const Tile& tile, const Model& model);
// For one iteration of a loop's own body.
double cycles_per_iteration(const Nest& nest, int loop, const Tile& tile, const Model& model);

}  // namespace lanefold::schedule
