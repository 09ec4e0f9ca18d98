// Puts findings into words.
#pragma once

#include "lanefold/sass.h"
#include "sass/check/finding.h"

namespace lanefold::sass {

// "1 cycle", "2 cycles".
std::string count_of(size_t count, std::string_view noun);

Hazard describe(const Kernel& kernel, const Finding& finding);

// Checks a kernel, unless it cannot be checked.
KernelReport examine(const Kernel& kernel, bool strict);

}  // namespace lanefold::sass
