// The prices by which every plan is chosen, and the sizes at which one plan overtakes another.
//
// Code is compiled for all shapes at once. So where a choice hangs on size, a generator asks here
// for the crossover, and its plan tests a footprint or a count of trips against that at run time.
// cpu/cost.h prices the instructions of a register tile, with the same figures for memory and code.
#pragma once

#include <random>

#include "target/settings.h"

namespace lanefold::schedule {

class Model {
public:
    explicit Model(const target::Settings& settings)
        : machine_(settings.machine), is_eager_(settings.eager_schedule) {}

    const target::Machine& machine() const { return machine_; }

    // Memory. A footprint beyond a cache is fetched again by each pass over it.
    double bytes_per_cycle() const;  // from beyond the first cache
    int64_t block_bytes() const;     // what may count on staying near, while other data streams
    int64_t near_bytes() const;      // a core's own caches
    int64_t far_bytes() const;       // those that cores share, too
    int64_t stream_bytes() const;    // a run of memory long enough for the prefetchers
    // The footprint beyond which a plan pays that saves passes over it, but takes that share of the
    // time that fetching them would.
    int64_t bytes_that_repay(double overhead) const;

    // Copies. How often a tile must read each element, for its copy to be that share of the time.
    int64_t reuses_that_hide_a_copy(double share) const;
    // Private copies of an array: the updates that repay each element, and each copy besides.
    struct Privacy {
        double updates_per_element;
        double updates;
    };
    Privacy privacy(bool is_scattered) const;

    // Dispatch. Below two chunks of this much, threads cost more than they save.
    double cycles_per_chunk() const;
    // For a chunk whose data last lay in another core's cache.
    int64_t cycles_per_handed_chunk() const;

    // Compile time: the factor by which a step of so many instructions must be faster.
    static double weight_of_code(double instructions) { return 1 + instructions / 2500; }

    // A GPU's threads contend for an address that they all update.
    bool has_contention() const { return !machine_.gpu.is_emulated || is_eager_; }

    // Threads that are a CPU's vector lanes do best with one element each.
    bool has_wide_accesses() const { return !machine_.gpu.is_emulated || is_eager_; }

    // Sizes that a plan measured for itself pass through these. Under LANEFOLD_EAGER_SCHEDULE,
    // which is for tests, `least` is 1, all is repaid, `size` is small, and `noise` drowns any
    // estimate.
    int64_t least(int64_t threshold) const { return is_eager_ ? 1 : threshold; }
    bool is_repaid(double gain, double cost) const { return gain >= cost || is_eager_; }
    int64_t size(int64_t usual) const;
    double noise(std::minstd_rand& random, double favour) const;

private:
    const target::Machine& machine_;
    bool is_eager_;
};

}  // namespace lanefold::schedule
