// A long loop runs in segments, and keeps tapes for one at a time. The reverse sweep runs each
// earlier segment again, from a copy of the state at its start.
#pragma once

#include "derive/edges.h"
#include "derive/tapes.h"

namespace lanefold::derive {

// A loop whose tapes would take no more bytes is one segment.
double tape_budget();

// What must be put back for a loop to run again.
struct State {
    ir::Values arrays;
    ir::ValueSet unread;  // the bases of arrays that it only writes: a second run leaves them alone
    // For each accumulator that passes on the shadow of a new array, the type of its elements.
    std::map<size_t, ir::Scalar> shadows;
    std::string obstacle;  // why it cannot run again, if it cannot
};

// Ask before the loop changes. `shadows` has the element type of each variable that is one.
State state_of(const ir::Statement& loop, Overwrites& overwrites, Edges& edges,
               const ir::ValueMap<ir::Scalar>& shadows);

// Both replace the sweeps by plain statements, which have the results that those had.
void run_whole(Sweeps sweeps, ir::Value end, Statements& forward, ir::Builder& back);
void run_in_segments(Sweeps sweeps, const State& state, Statements& forward, ir::Builder& back);

}  // namespace lanefold::derive
