// A hazard as the passes find it, before it is put into words.
#pragma once

#include <bit>
#include <functional>
#include <vector>

#include "sass/model/code.h"

namespace lanefold::sass {

enum class Kind : uint8_t {
    ReadAfterWrite,  // these three lack a wait on a barrier
    WriteAfterWrite,
    WriteAfterRead,
    BusyReadBarrier,  // strict rules only
    AsyncCopy,
    BusyStage,
    BusyAccumulator,
    MissingFence,
    BulkCopy,
    TensorProduct,
    TensorStore,
    StaleReuse,
    ReuseWithYield,
    ShortStall,
    EarlyWait,  // on a barrier that is not yet set
    MinimumStall,
};

struct Finding {
    Kind kind = Kind::ReadAfterWrite;
    int producer = 0;  // instruction indices
    int consumer = 0;
    Register reg = no_register;
    BarrierSet barriers = 0;  // a wait on any of these would do; for EarlyWait, the early one
    int cycles = 0;           // that must pass along `path`
    std::vector<int> path;    // from the producer up to, and without, the consumer
    bool strict = false;

    // The strict rules do not trust a stall of 0 to be long.
    int cycles_of(Control control) const {
        return strict && control.stall == 0 ? 1 : control.cycles();
    }
    int distance(const Kernel& kernel) const {
        int sum = 0;
        for (const int index : path) sum += cycles_of(kernel.code[index].control);
        return sum;
    }
    // Of `barriers`, the producer's own if it can be: the others are released later.
    int barrier_to_wait_on(const Kernel& kernel) const {
        const Control own = kernel.code[producer].control;
        if (kind == Kind::WriteAfterRead && barriers & only(own.read_barrier)) {
            return own.read_barrier;
        }
        if (barriers & only(own.write_barrier)) return own.write_barrier;
        return barriers == 0 ? no_barrier : std::countr_zero(barriers);
    }
};

inline Finding stall_below_minimum(int index, int minimum, bool strict = false) {
    return {Kind::MinimumStall, index, index, no_register, 0, minimum, {index}, strict};
}

// The sink may change the kernel's control words. A pass then goes on with the consumer's new
// waits.
using FindingSink = std::function<void(const Finding&)>;

}  // namespace lanefold::sass
