// The checks. Each takes a kernel whose `not_checked` is empty, and takes time linear in it.
#pragma once

#include "sass/check/finding.h"
#include "sass/model/flow.h"

namespace lanefold::sass {

// Registers of variable-latency instructions that are touched before a wait. May repeat itself.
void find_missing_waits(const Kernel& kernel, const Graph& graph, const FindingSink& sink);

// Results of fixed latency that are touched too soon, and stalls below an instruction's minimum.
void find_short_stalls(const Kernel& kernel, const Graph& graph, const FindingSink& sink);

// Shared memory that is read while a cp.async may still be filling it.
void find_unawaited_copies(const Kernel& kernel, const Graph& graph, const FindingSink& sink);

// The two strict passes, over the code as one straight line. Only the first finding of each is
// meaningful, unless the sink repairs it.
void find_strict_missing_waits(const Kernel& kernel, const FindingSink& sink);
void find_strict_short_stalls(const Kernel& kernel, const FindingSink& sink);

// All default checks, in the order of the consumers, each pair of instructions once for each kind.
std::vector<Finding> find_hazards(const Kernel& kernel, const Graph& graph);

// The earlier of the two strict passes' first findings, if there is one.
std::vector<Finding> find_first_strict_hazard(const Kernel& kernel);

}  // namespace lanefold::sass
