// Fixed-point code in Python ints is exact for any shift count, multiplier and bias, and for some
// of them that takes 128 bits. For those that such code has in practice it takes 32.
#pragma once

#include "analysis/facts.h"
#include "ir/builder.h"

namespace lanefold::simplify {

// Makes a nest rely on the usual ranges, and returns the condition for that. Arrays of scales are
// scanned by `before`. The nest must be free of overlap, and `facts` those just before it.
ir::Value assume_usual_scales(ir::Statement& nest, analysis::Facts& facts, ir::Builder& before);

}  // namespace lanefold::simplify
