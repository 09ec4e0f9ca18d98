// The math functions. Each builds the IR that computes it, with the special values of C99 Annex F.
//
// Errors in the comments are in units of 2^-precision. The last rounding takes half an ULP, so
// everything before it must stay within half a unit, relative to the result.
#pragma once

#include "math/arithmetic.h"

namespace lanefold::math {

// lower_math.cpp: the function below of that name, or the device's built-in.
Value expand(Arithmetic& m, ir::Function function, Value x, Value y = {});

// exponential.cpp
Value exp(Arithmetic& m, Value x);
Value exp2(Arithmetic& m, Value x);
Value expm1(Arithmetic& m, Value x);
Value sinh(Arithmetic& m, Value x);
Value cosh(Arithmetic& m, Value x);
Value tanh(Arithmetic& m, Value x);

// mantissa * 2^exponent, which has yet to overflow or underflow.
struct Scaled {
    Pair mantissa;
    Whole exponent;
    Value rounded(const Arithmetic& m) const { return m.scale(mantissa.rounded(), exponent); }
};
Scaled pair_exp(Arithmetic& m, const Pair& x);  // within 0.3 units; the low word is not small
Scaled long_exp(Arithmetic& m, const Pair& x);  // within 0.06 units

// logarithm.cpp
Value log(Arithmetic& m, Value x);
Value log2(Arithmetic& m, Value x);
Value log10(Arithmetic& m, Value x);
Value log1p(Arithmetic& m, Value x);
Value asinh(Arithmetic& m, Value x);
Value acosh(Arithmetic& m, Value x);
Value atanh(Arithmetic& m, Value x);

Pair pair_log1p(Arithmetic& m, const Pair& x);  // within 0.15 units, for a finite x > -1
// So accurate that the exponential of any multiple that stays in range is within 0.1 units.
Pair long_log(Arithmetic& m, const Factored& x);

// log_add_exp.cpp
Value log_add_exp(Arithmetic& m, Value x, Value y);

// power.cpp
Value pow(Arithmetic& m, Value x, Value y);
Value whole_power(Arithmetic& m, Value x, Value n);
Value integer_power(ir::Builder& builder, Value x, Value n);
Value cbrt(Arithmetic& m, Value x);
Value hypot(Arithmetic& m, Value x, Value y);

// trigonometric.cpp
Value sin(Arithmetic& m, Value x);
Value cos(Arithmetic& m, Value x);
Value tan(Arithmetic& m, Value x);

// inverse_trigonometric.cpp
Value asin(Arithmetic& m, Value x);
Value acos(Arithmetic& m, Value x);
Value atan(Arithmetic& m, Value x);
Value atan2(Arithmetic& m, Value y, Value x);

// special.cpp
Value erf(Arithmetic& m, Value x);
Value erfc(Arithmetic& m, Value x);
Value gamma(Arithmetic& m, Value x);
Value lgamma(Arithmetic& m, Value x);

// exact.cpp
Value fmod(Arithmetic& m, Value x, Value y);
Value remainder(Arithmetic& m, Value x, Value y);
Value floor_mod(Arithmetic& m, Value x, Value y);
Value floor_divide(Arithmetic& m, Value x, Value y);
Value frexp_mantissa(Arithmetic& m, Value x);
Value frexp_exponent(Arithmetic& m, Value x);
Value ldexp(Arithmetic& m, Value x, Value n);
Value next_after(Arithmetic& m, Value x, Value y);

}  // namespace lanefold::math
