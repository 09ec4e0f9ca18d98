// The rules for numbers in a function with static types, as a Numba function has.
//
// Such a function has no Python scalars: an int is an int64 that wraps, and a float is a float64
// that never gives way to a float32. They and bools are still marked `weak`, since that is how they
// meet containers, the library and the caller.
#pragma once

#include "front/values/numbers.h"

namespace lanefold::front {

Number static_number(Value value);
Number as_static(Emitter& emitter, const Number& number);  // raises if it has over 64 bits
Number as_pythons(const Number& number);                   // as the caller in Python gets it

// The type of a variable that is given both.
Scalar unified(Scalar a, Scalar b);

// Numba finds types in rounds, and gives each value the one that holds all that it has had. That
// shows only after a loop has made an unsigned variable signed: `x >> 5` has then been a uint64 and
// an int64, and so is a float64.
inline Scalar first_type_of(const Number& number) {
    return number.first_type.value_or(number.scalar());
}
Number with_first_type(Number number, Scalar first);

// A cast that never raises.
Value static_cast_to(Emitter& emitter, const Number& number, Scalar to);

// One of Python's operators, on scalars.
Number static_operation(Emitter& emitter, const Ufunc& ufunc, const Numbers& x,
                        bool raises_on_zero);
// A function of `math`.
Number static_math(Emitter& emitter, const Ufunc& ufunc, const Numbers& x);
// A ufunc, or an operator on the elements of arrays.
Number static_ufunc(Emitter& emitter, const Ufunc& ufunc, const Numbers& x);

// The float type in which an operator works on a scalar that meets a float32.
Scalar real_beside_float32(Scalar type);
// Of the items of a `range` with such bounds.
Scalar range_type(std::span<const Scalar> bounds);

}  // namespace lanefold::front
