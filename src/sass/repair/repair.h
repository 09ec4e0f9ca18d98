// Makes a kernel pass the checks by changing only its control words. It adds barriers and waits
// and lengthens stalls, and takes nothing away, so code that is already clean stays as it is.
#pragma once

#include "sass/model/code.h"

namespace lanefold::sass {

// With `strict`, the result passes both sets of rules. Throws CannotFix.
void repair(Kernel& kernel, bool strict);

}  // namespace lanefold::sass
