// Do the accesses of a trace that meet in time also meet in shared memory?
#pragma once

#include "sass/check/finding.h"
#include "sass/stages/trace.h"

namespace lanefold::sass {

// Returns why that could not be decided for some, or nothing. Sets `is_copied` in the accesses.
std::string find_overlaps(const Kernel& kernel, const Slice& slice, Trace& trace,
                          const FindingSink& sink);

// The end of the highest copy that the followed threads make, if all their addresses are known.
std::optional<uint32_t> end_of_copies(const Kernel& kernel, Trace& trace);

}  // namespace lanefold::sass
