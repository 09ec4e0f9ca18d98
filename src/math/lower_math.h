// The pass `lower-math`, which replaces each Op::Call by the arithmetic that computes it.
#pragma once

#include "ir/kernel.h"
#include "target/settings.h"

namespace lanefold::math {

// Seldom-needed work goes into If statements marked `rare`, which may hold loops and loads from
// tables. The result depends on the rounding of each operation, so later passes must not fuse or
// rearrange float arithmetic in any mode. A call remains only where fast mode leaves it to a
// machine with `has_math_builtins`.
void lower_math(ir::Kernel& kernel, const target::Settings& settings);

// For small code: makes each math function one of the kernel's functions, which its uses call.
void share_math(ir::Kernel& kernel, const target::Settings& settings);

// Writes floor, ceil, trunc, rint and the square roots that the machine lacks in plain arithmetic.
void lower_rounding(ir::Kernel& kernel, const target::Settings& settings);

// Roughly the instructions that one call runs, when no rare path is taken.
int cost(ir::Function function, ir::Scalar type);

}  // namespace lanefold::math
