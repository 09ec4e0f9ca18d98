// Python's ints, which have no size.
//
// One is its low 64 bits, which are always right, and their excess, which is right for a number of
// up to 127 bits and else says that it is lost. Only an operation that needs the upper bits looks
// at the excess, and raises if it is lost. So a hash may overflow until it is masked.
#pragma once

#include "front/values/numbers.h"

namespace lanefold::front {

bool is_python_int(const Number& number);  // or bool
bool is_narrow(const Number& integer);     // its type or its value shows that it fits I64

// Whether both are Python's ints, and an operation on them must allow for more than 64 bits.
bool are_exact_ints(const Emitter& emitter, const Numbers& x);

// These take any integer or bool.
Value low_of(const Number& integer);
Value excess_of(const Number& integer);
Value is_negative(const Number& integer);
analysis::Interval range_of(Emitter& emitter, const Number& integer);

Number python_int(Value low, Value excess);  // as narrow as the excess shows it to be

// Raises OverflowError unless the condition holds or the user has promised that it does.
void check_int_fits(Emitter& emitter, Value condition);
void check_not_lost(Emitter& emitter, const Number& integer);

// `op` is Add, Sub, Mul, And, Or, Xor, Shl or Shr. A count of bits is not negative.
Number exact(Emitter& emitter, ir::Op op, const Number& a, const Number& b);
Number exact_quotient(Emitter& emitter, const Number& a, int bits);  // a // 2^bits
Value exact_comparison(Emitter& emitter, ir::Op op, const Number& a, const Number& b);

Value nearest_float(const Number& integer);  // that is not lost
Number whole_float_as_int(Value whole);      // below 2^127

// The excess of an operation on two integers, or of a sum, that holds the product of two which may
// be unsigned. That product needs all of 128 bits, and so may be lost.
bool holds_unsigned_product(Value excess);
Number operand_of_excess(Value excess, size_t side);

}  // namespace lanefold::front
