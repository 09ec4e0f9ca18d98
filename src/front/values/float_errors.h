// Where Python's floats and its math module raise, and NumPy's would give inf or NaN.
#pragma once

#include "front/values/emitter.h"

namespace lanefold::front {

// These emit nothing unless the emitter has float errors. Operands are F64.
void check_float_power(Emitter& emitter, Value base, Value exponent, Value result);
// `y` is the last argument.
void check_math_function(Emitter& emitter, std::string_view name, Value x, Value y, Value result);

}  // namespace lanefold::front
