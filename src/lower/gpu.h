// The passes that stand in for what a GPU lacks: some arithmetic, and a way to raise errors.
#pragma once

#include "ir/kernel.h"
#include "target/settings.h"

namespace lanefold::lower {

// Computes the user's own fma with integers, where the device may round it twice.
void emulate_fma(ir::Kernel& kernel, const target::Settings& settings);

// Computes float64 with integers, where the device has none.
void emulate_float64(ir::Kernel& kernel, const target::Settings& settings);

// Makes division and square roots round correctly, where the device's do not.
void repair_division(ir::Kernel& kernel, const target::Settings& settings);

// Makes quotients with one divisor from its reciprocal, with the same results.
void share_divisors(ir::Kernel& kernel, const target::Settings& settings);

// Raises an error where a driver with a loop budget has cut a loop short.
void watch_loops(ir::Kernel& kernel, const target::Settings& settings);

// Turns the checks in launches into a record in device memory, which the host raises.
void record_errors(ir::Kernel& kernel, const target::Settings& settings);

}  // namespace lanefold::lower
