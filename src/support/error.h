#pragma once

#include <stdexcept>

namespace lanefold::support {

// The system refused a file, a program or a library. The message names it and the cause.
struct Error : std::runtime_error {
    using std::runtime_error::runtime_error;
};

}  // namespace lanefold::support
