// Writes the header of a compiled kernel, which is valid as C99 and as C++.
#pragma once

#include "analysis/polynomial.h"
#include "driver/c_interface.h"

namespace lanefold::driver {

std::string workspace_macro_name(std::string kernel);

std::string c_header(const front::Invocation& invocation, const CInterface& interface,
                     std::span<const analysis::Polynomial> workspace,
                     const target::Settings& settings);

}  // namespace lanefold::driver
