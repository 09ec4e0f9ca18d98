// The derivatives of the pure operations. Each is a product by one number, so one rule serves both
// modes.
#pragma once

#include "ir/operations.h"

namespace lanefold::derive {

// Whether a change in the operand changes the node smoothly, or passes on as a float's bits.
bool passes_through(ir::Value node, size_t operand);
bool is_choice(ir::Value node);  // it may ignore an operand
bool is_root(ir::Value node);

// When zero times infinity or NaN must be zero. It always is for a quotient or a function.
struct Care {
    bool in_products = false;
    bool in_squares = false;  // also if it is the base that is zero
    // The result will be differentiated in turn, so a zero that is not needed must keep its slope.
    bool is_nested = false;
};

// `change` times the slope of the node in one operand. It has the type that `change` has, but a
// Cast leaves the conversion to the caller.
ir::Value times_slope(ir::Value change, ir::Value node, size_t operand, Care care);

ir::Value times_given_slope(ir::Value change, ir::Value slope, bool is_nested);

// Sums in which a null value is zero.
ir::Value plus(ir::Value a, ir::Value b);

}  // namespace lanefold::derive
