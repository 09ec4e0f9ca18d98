// Which reorderings a loop allows, and in plain words why not.
#pragma once

#include <string>

#include "schedule/summary/summary.h"
#include "target/settings.h"

namespace lanefold::schedule {

// Each holds why a transformation is not allowed, and is empty if it is.
struct Freedom {
    std::string against_lanes;
    std::string against_copies;  // running iterations side by side, inner loops merged
    std::string against_threads;
    bool is_idempotent = false;  // running an iteration twice changes nothing
};

Freedom freedom_of(Summary& summary, const target::Settings& settings);

// Whether its accumulators let a loop run in pieces, whose results are merged in order.
bool has_divisible_results(Summary& summary, const target::Settings& settings);

}  // namespace lanefold::schedule
