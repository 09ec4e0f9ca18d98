#pragma once

#include <cstdlib>
#include <string_view>

namespace lanefold::support {

// Of the environment. One that is not set is empty.
inline std::string_view variable(const char* name) {
    const char* value = std::getenv(name);
    return value != nullptr ? value : "";
}

}  // namespace lanefold::support
