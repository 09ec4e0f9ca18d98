// How what cannot be computed again gets from the forward sweep to the reverse one. It leaves a
// branch as one more result, a loop in an array with an element for each iteration, and a function
// in a record. To the block around them those are variables and arrays like any others.
#pragma once

#include "derive/recall.h"

namespace lanefold::derive {

// A loop and its reverse, over a range that is left open so that they can run in segments.
struct Sweeps {
    ir::Statement forward;
    ir::Statement untaped;   // as it was before it kept anything
    ir::Statement backward;  // from `first` to `last`
    ir::Value first;
    ir::Value last;
    ir::Value capacity;  // the iterations that the tapes must hold
    Statements tapes;
    ir::Value bytes_per_iteration;  // null if nothing is kept
};

class Tapes {
public:
    Tapes(ir::Kernel& region, bool has_heap)
        : region_(region), has_heap_(has_heap), first_reverse_node_(region.context->node_count()) {}

    // Allocations that the reverse arm needs move to `before`.
    void keep_from_arm(ir::Statement& branch, size_t side, ir::Block& back, Statements& before);
    // Until then the reverse body may use the index of the forward loop.
    void keep_from_loop(Sweeps& sweeps);
    // The record is the last yield of the function, and the last argument of its reverse.
    void keep_from_function(ir::Kernel& function, ir::Block& back);

private:
    void hoist_arrays(Sweeps& sweeps);
    void grow_tapes(Sweeps& sweeps, ir::Values& tapes);
    void describe(const ir::Values& kept, const ir::Block& forward, std::string_view each);

    ir::Kernel& region_;
    bool has_heap_;  // without one, an array of any size is better than a pointer to keep
    uint32_t first_reverse_node_;
};

}  // namespace lanefold::derive
