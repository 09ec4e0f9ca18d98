// Words that the printer and the parser share, in the order of their enumerations.
#pragma once

#include <array>
#include <string_view>

namespace lanefold::ir::spelling {

inline constexpr auto statements = std::to_array<std::string_view>(
    {"load", "store", "check", "allocate", "if", "for", "while", "exit", "try", "launch", "barrier",
     "exchange", "multiply", "call"});

inline constexpr auto callees =
    std::to_array<std::string_view>({"function", "host", "foreign", "routine"});

inline constexpr auto errors =
    std::to_array<std::string_view>({"index", "value", "zero_division", "overflow", "assertion",
                                     "unbound_local", "memory", "raised", "stop"});

inline constexpr auto tails =
    std::to_array<std::string_view>({"narrowing", "masked", "folded", "overlapping", "predicated"});

}  // namespace lanefold::ir::spelling
