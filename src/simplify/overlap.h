// The run-time test that lets a loop be marked `no_overlap`.
#pragma once

#include "ir/walk.h"
#include "simplify/origins.h"
#include "target/settings.h"

namespace lanefold::simplify {

// A condition, invariant in the loop, under which no written array overlaps itself or an array of
// another address. It is null if some array changes within the loop, or is bound to overlap.
//
// One exception is allowed, since it creates no dependence: a written array may be the very same
// view as one that is read, if each trip reads its own element of it and only then writes it.
ir::Value no_overlap_test(const ir::Statement& loop, ir::DependsOn& varies, const Origins& origins,
                          const target::Settings& settings, ir::Context& context);

}  // namespace lanefold::simplify
