// Turns the marks on loops into vector code.
#pragma once

#include "ir/kernel.h"
#include "target/settings.h"

namespace lanefold::vectorize {

// Needs no Call left if slow paths are to be skipped by lane. A marked loop has a unit step, and
// only reductions for accumulators; if it has an Exit, nothing before that stores, checks, or
// loads out of range. A mark that cannot be honoured is dropped, with a remark.
void vectorize(ir::Kernel& kernel, const target::Settings& settings);

}  // namespace lanefold::vectorize
