// Fixed-point code in Python ints is exact for any shift count, multiplier and bias, and for some
// of them that takes 128 bits. For those that such code has in practice it takes 32.
#pragma once

#include "analysis/facts.h"
#include "ir/builder.h"
#include "ir/walk.h"
#include "target/settings.h"

namespace lanefold::simplify {

inline bool assumes_scales(const target::Machine& machine) {
    return machine.has_fixed_point || machine.pointer_bytes == 4;
}

// The products with a 32-bit multiplier of which a nest takes the upper part.
ir::ValueSet rescaled_products(const ir::Statement& nest);

// Makes a nest rely on the usual ranges, and returns the condition for that. Arrays of scales are
// scanned by `before`. The nest must be free of overlap, and `facts` those just before it.
ir::Value assume_usual_scales(ir::Statement& nest, analysis::Facts& facts, ir::Builder& before);

}  // namespace lanefold::simplify
