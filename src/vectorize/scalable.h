// Frees a folded loop from the length of its vectors.
#pragma once

#include "ir/kernel.h"

namespace lanefold::vectorize {

// Gives scalable types to the vectors of the loop at `place`, and to what the block then does with
// its results. If something depends on the number of lanes, it says what, and changes nothing.
const char* make_scalable(ir::Block& block, size_t place);

}  // namespace lanefold::vectorize
