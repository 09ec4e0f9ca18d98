// Writes the header of a compiled kernel, which is valid as C99 and as C++.
#pragma once

#include "analysis/polynomial.h"
#include "driver/aot/c_interface.h"

namespace lanefold::driver {

// What an object takes of a machine's memories.
struct Footprint {
    target::LoadedBytes loaded;
    int64_t stack_bytes = 0;
    std::vector<std::string> helpers;  // the compiler's routines that it calls
};

// Only there does a function use no stack beyond its frame.
inline bool is_microcontroller(const target::Machine& machine) { return !machine.has_caches; }
std::string describe(const Footprint& footprint);

std::string workspace_macro_name(std::string kernel);

std::string c_header(const front::Invocation& invocation, const CInterface& interface,
                     std::span<const analysis::Polynomial> workspace, const Footprint& footprint,
                     const target::Settings& settings);

}  // namespace lanefold::driver
