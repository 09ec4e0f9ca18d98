// Makes a kernel pass the checks by changing only its control words.
#pragma once

#include "sass/model/code.h"

namespace lanefold::sass {

// Adds barriers and waits, lengthens stalls and drops bad reuse flags, so code that is already
// clean stays as it is, unless it is to be tightened. With `strict`, the result passes both sets of
// rules. Returns what the checks could not decide, or nothing. Throws CannotFix, and may then have
// made some of the changes.
std::string repair(Kernel& kernel, bool strict, bool tighten = false);

}  // namespace lanefold::sass
