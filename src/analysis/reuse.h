// How the place of a load or store moves as a loop's index does.
#pragma once

#include <functional>

#include "ir/kernel.h"

namespace lanefold::analysis {

enum class Motion : uint8_t {
    Invariant,
    Contiguous,  // to the next or the previous element
    Skipping,    // by a few elements, the same number each time
    Strided,     // by a fixed distance that is large or known only at run time
    Irregular,
};

// `varies` tells which values change with the index.
Motion motion_of(const ir::Statement& access, ir::Value index,
                 const std::function<bool(ir::Value)>& varies);
Motion motion_of(const ir::Statement& access, const ir::Statement& loop);

// The x of `x < 0 ? x + n : x`, and any other subscript as it is.
ir::Value unwrapped(ir::Value subscript);

// The axis whose stride is one element, or -1.
int unit_axis(ir::Value array);

bool same_place(const ir::Statement& a, const ir::Statement& b);

// Whether a load in a `no_overlap` loop may see what a store there wrote. The guard lets one view
// be both the input and the output of an elementwise loop, so equal subscripts count too.
bool may_read_back(const ir::Statement& load, const ir::Statement& store);

}  // namespace lanefold::analysis
