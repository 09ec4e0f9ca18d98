// Joins a thread's accesses to neighbouring elements into runs, which a device moves at once.
#pragma once

#include "analysis/polynomial.h"
#include "schedule/gpu/plans.h"

namespace lanefold::schedule::gpu {

inline constexpr int widest_run_bytes = 16;

struct Place {
    ir::Value root;
    analysis::Polynomial bytes;
};

Place place_of(const ir::Statement& access);

// How many of the widest elements that the statements access fill a run.
int run_length(std::span<const ir::Statement* const> accesses);

// Appends what `with_runs` builds, and joins the accesses in its launches. A run must be aligned to
// its size, which only the host can tell of the device's memory. Where one is not, `otherwise`
// runs, or without that the same launches with runs in shared memory alone.
void build_where_aligned(const Site& site, const std::function<void()>& with_runs,
                         const std::function<void()>& otherwise = {});

// Appends the launches, with runs in shared memory alone.
void build_with_shared_runs(const Site& site, const std::function<void()>& launches);

}  // namespace lanefold::schedule::gpu
