// Removes float16 and bfloat16 from a finished kernel.
#pragma once

#include "ir/kernel.h"

namespace lanefold::front {

// Each such value becomes its bits, as a U16. An operation widens its operands to float32 and
// rounds its result, as NumPy's does. Without `has_conversions`, integers do the work of those.
void replace_halves(ir::Kernel& kernel, bool has_conversions);

}  // namespace lanefold::front
