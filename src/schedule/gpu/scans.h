// A scan is a loop that uses its running totals, as `cumsum` and `x[mask]` do. What each iteration
// adds to them can be found ahead, so threads can start anywhere.
#pragma once

#include <optional>

#include "schedule/gpu/plans.h"

namespace lanefold::schedule::gpu {

struct Scan {
    ir::Statement loop;    // a perfect nest has become one loop
    ir::Statement totals;  // the same, with only what its accumulators need. They are reductions.
    ir::Value trips;       // an F64, which cannot wrap
};

// The statement must have the marks of `Independence`.
std::optional<Scan> scan_at(const ir::Statement& statement, const target::Settings& settings);

ir::Value quotient_of(ir::Value number, ir::Value divisor);  // of I64s that are not negative

// For the host to test: whether `build_scan` can run it, and repays its launches.
ir::Value suits_a_grid(const Site& site, const Scan& scan);
// Returns the cells of the results.
ir::Value build_scan(const Site& site, const Scan& scan);

// All the scans of a band that has one in each iteration, at once.
std::optional<Version> plan_row_scans(const Site& site, const Band& band);

}  // namespace lanefold::schedule::gpu
