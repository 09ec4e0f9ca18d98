// What Callee::Routine can call, by number. IR text holds these numbers, so they never change.
// src/runtime/library/routines.h has the arguments of each.
#pragma once

#include <array>
#include <string_view>

namespace lanefold::ir {

inline constexpr auto routine_names = std::to_array<std::string_view>(
    {"sort", "argsort", "partition", "argpartition", "loop", "stack", "clock"});

// It takes nothing and needs no runtime. Its ticks may only choose between equal programs.
inline constexpr int clock_routine = 6;

}  // namespace lanefold::ir
