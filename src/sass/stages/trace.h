// Follows a thread through a kernel's slice, and records which accesses to shared memory it makes
// while which others are in flight.
//
// A branch on the thread's index goes the way that it does for this thread. A branch on anything
// unknown goes both ways, as far as the path's earlier branches allow. A path ends where it brings
// nothing new, or after enough rounds of a loop for every stage to have been filled again.
#pragma once

#include <optional>

#include "sass/stages/number_set.h"
#include "sass/stages/slice.h"

namespace lanefold::sass {

struct Access {
    int index = 0;   // of the instruction
    int thread = 0;  // that was followed
    Value address;
    Value when;  // known: the threads that may make it
    int bytes = 0;
    int lanes = 0;
    bool reads = false;
    uint8_t barrier = no_barrier;  // that counts a copy's group, if it is ever committed
    bool is_sure = false;          // no thread is counted in `when` for want of detail
    bool is_copied = false;        // a copy writes some of what it reads
    bool is_table = false;         // `address` is only where the array that it reads starts
    bool finds_nothing = false;    // on some path, no copy has finished before this read
    // What is in flight meanwhile, by number: copies for a read, and products for a write.
    NumberSet meets;
    NumberSet joins;  // for a copy, the other copies
};

struct Trace {
    Terms terms;
    std::vector<Access> accesses;
    // A product, and an arrival at an mbarrier after a wait that finished no product.
    std::vector<std::pair<int, int>> early_releases;
    std::optional<int> unreached;  // an exposed instruction that was not followed everywhere
    bool is_too_long = false;
};

// It is of no account if an instruction that is not among the `suspects` is never reached.
Trace trace_accesses(const Kernel& kernel, const Graph& graph, Slice& slice,
                     const std::vector<bool>& suspects, int max_steps);

}  // namespace lanefold::sass
