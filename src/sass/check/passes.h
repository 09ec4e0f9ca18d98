// The checks. Each takes a kernel whose `not_checked` is empty.
#pragma once

#include "sass/check/finding.h"
#include "sass/model/flow.h"

namespace lanefold::sass {

// Registers of variable-latency instructions that are touched before a wait. May repeat itself.
void find_missing_waits(const Kernel& kernel, const Graph& graph, const FindingSink& sink);

// Results of fixed latency that are touched too soon, and stalls below an instruction's minimum.
void find_short_stalls(const Kernel& kernel, const Graph& graph, const FindingSink& sink);

// Shared memory that is read while a cp.async fills it, or refilled while a warpgroup product reads
// it. Returns why that could not be decided, or nothing.
std::string find_stage_conflicts(const Kernel& kernel, const Graph& graph, const FindingSink& sink);

// Registers that are touched while a warpgroup product has them, or reach it with no fence.
void find_busy_accumulators(const Kernel& kernel, const Graph& graph, const FindingSink& sink);

// The results of TMA and of tensor-memory instructions that are used with no wait of any kind.
void find_missing_signals(const Kernel& kernel, const Graph& graph, const FindingSink& sink);

// Values that `.reuse` keeps past a write to their register, and flags that cannot be encoded.
void find_bad_reuse(const Kernel& kernel, const FindingSink& sink);

// The two strict passes, over the code as one straight line. Only the first finding of each is
// meaningful, unless the sink repairs it.
void find_strict_missing_waits(const Kernel& kernel, const FindingSink& sink);
void find_strict_short_stalls(const Kernel& kernel, const FindingSink& sink);

struct Verdict {
    // In the order of the consumers, each pair of instructions once for each kind.
    std::vector<Finding> findings;
    std::string undecided;  // why there may be more
};
// All default checks.
Verdict find_hazards(const Kernel& kernel, const Graph& graph);

// The earlier of the two strict passes' first findings, if there is one.
std::vector<Finding> find_first_strict_hazard(const Kernel& kernel);

}  // namespace lanefold::sass
