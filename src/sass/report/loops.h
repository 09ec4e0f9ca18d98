// Where a loop's time goes, as far as the code tells.
#pragma once

#include "sass/model/flow.h"

namespace lanefold::sass {

struct Loop {
    int first = 0;  // instruction indices: where an iteration starts, and its last branch back
    int last = 0;
    int least_cycles = 0;  // the stalls on its shortest way round
    // The instructions of one iteration that each need the one before: the chain with the most
    // results of variable latency, and of those the one whose fixed latencies add up to most.
    std::vector<int> chain;
    int chain_waits = 0;
    int chain_cycles = 0;
};

// In the order of the code. An inner loop counts once in the loop around it.
std::vector<Loop> find_loops(const Kernel& kernel, const Graph& graph);

}  // namespace lanefold::sass
