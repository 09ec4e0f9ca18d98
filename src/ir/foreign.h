// Calls a C function for the interpreter.
#pragma once

#include "ir/kernel.h"

namespace lanefold::ir {

// What a foreign call may take, so that one signature serves for all.
inline constexpr size_t max_foreign_integers = 16;
inline constexpr size_t max_foreign_floats = 8;

// `words` are the call's operands, and the result is a lane.
uint64_t call_foreign(const Statement& call, std::span<const uint64_t> words);

}  // namespace lanefold::ir
