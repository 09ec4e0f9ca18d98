// The meaning of each operation on one lane, shared by constant folding and the interpreter.
//
// A lane is held in 64 bits: signed integers sign-extended, unsigned ones and Bool zero-extended,
// floats as their IEEE bits, zero-extended.
#pragma once

#include <span>

#include "ir/value.h"

namespace lanefold::ir {

uint64_t normalize(Scalar scalar, uint64_t bits);  // wraps an integer into its type
uint64_t encode_float(Scalar scalar, double value);
double decode_float(Scalar scalar, uint64_t bits);

// Any Op from Add to Offset, with `operand` the type of the first operand (for PowInt, of the
// second). A float Call uses the C library, so it may differ from `lower-math` in the last place.
uint64_t evaluate(Op op, Scalar result, Scalar operand, std::span<const uint64_t> lanes,
                  uint64_t payload = 0);

}  // namespace lanefold::ir
