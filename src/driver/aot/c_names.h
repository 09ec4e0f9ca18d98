// Which of Python's names C and C++ have a use for already.
#pragma once

#include <string>

namespace lanefold::driver {

// Why a header and an object cannot have a function of this name, or an empty string if they can.
std::string clash_of_function(const std::string& name);

// The name, or one like it that a parameter may have.
std::string parameter_name(const std::string& name);

}  // namespace lanefold::driver
