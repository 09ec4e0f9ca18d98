// What is promised of each math function, the inputs that test it, and MPFR's verdict on a result.
#pragma once

#include <span>
#include <string_view>
#include <vector>

#include "ir/op.h"
#include "ir/type.h"

namespace lanefold::math_tools {

struct Entry {
    ir::Function function;
    double bound;  // in ULP, outside fast mode; an error must stay below it
    double low;    // the range in which the function does something interesting
    double high;
};

std::span<const Entry> catalog();
bool takes_integer(ir::Function function);

// Values of either width are held as doubles. A function of one operand ignores `y`.
struct Inputs {
    std::vector<double> x;
    std::vector<double> y;
};

// Zeros, infinities, NaN, the ends of the range and small numbers, in all combinations; and for
// trigonometric functions, the angles that are hardest to reduce.
Inputs special_inputs(ir::Function function, ir::Scalar type);
// A mix of every magnitude, the entry's range, and the neighbourhoods where errors peak.
Inputs random_inputs(const Entry& entry, ir::Scalar type, size_t count, uint64_t seed);

// MPFR's value, to 64 bits.
long double reference(ir::Function function, double x, double y);

// Errors are measured against the last place of this, wherever the result is smaller.
double absolute_below(ir::Function function, double x);

// The distance in units of the last place of `expected`. Infinity counts as the power of two after
// the largest float. A wrong NaN, or a zero of the wrong sign, is infinitely far.
double ulp_error(ir::Scalar type, double actual, long double expected, double absolute_below = 0);

}  // namespace lanefold::math_tools
