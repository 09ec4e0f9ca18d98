// A scalar while it is being compiled.
#pragma once

#include "front/datum.h"
#include "ir/operations.h"

namespace lanefold::front {

using ir::Scalar;
using ir::Value;
using ir::Values;

struct Number {
    using IsObject = void;
    Value value;
    bool weak = false;  // Python's bool, int or float, which give way to NumPy's sized types
    // If set, what converting it to another type gives. The types that a variable may have share
    // this, so that an operation on it need not choose among them.
    Value converted;
    std::optional<Int128> big;  // a Python int constant beyond I64; `value` holds it wrapped
    Value excess;               // of a Python int that may lie beyond I64: see ir::Op::AddExcess
    Class* subclass = nullptr;  // such as an IntFlag: see lowering/subclasses.cpp
    // With static types: the unsigned type that a signed number had when a loop first met it.
    std::optional<Scalar> first_type;

    // A Python int that is known to lie in [0, 2^64), as after a mask of 64 bits.
    bool is_unsigned_int() const { return weak && scalar() == Scalar::U64; }
    Scalar scalar() const { return value.type().scalar; }
    ir::Type type() const { return value.type(); }
};

}  // namespace lanefold::front
