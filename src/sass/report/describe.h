// Puts findings into words.
#pragma once

#include "lanefold/sass.h"
#include "sass/check/finding.h"

namespace lanefold::sass {

Hazard describe(const Kernel& kernel, const Finding& finding);

// Checks a kernel, unless it cannot be checked.
KernelReport examine(const Kernel& kernel, bool strict);

}  // namespace lanefold::sass
