// Turns the marks on loops into vector code.
#pragma once

#include "ir/kernel.h"
#include "target/settings.h"

namespace lanefold::vectorize {

// Needs no Call left if slow paths are to be skipped by lane. A marked loop has a unit step, and
// only reductions for accumulators; if it has an Exit, nothing before that stores, checks, or
// loads out of range. A mark that cannot be honoured is dropped, with a remark.
void vectorize(ir::Kernel& kernel, const target::Settings& settings);

// Turns strided vector accesses that lie side by side into whole vectors and shuffles. It makes
// views that overlap their arrays, so no pass that trusts `no_overlap` may follow.
void interleave(ir::Kernel& kernel, const target::Settings& settings);

// Turns subscripts into addresses, for the emitter. It too must come after `no_overlap` is trusted.
void flatten(ir::Kernel& kernel, const target::Settings& settings);

}  // namespace lanefold::vectorize
