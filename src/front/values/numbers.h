// Scalars as CPython and NumPy 2 treat them: promotion, conversion, operators and functions.
#pragma once

#include "front/values/emitter.h"

namespace lanefold::front {

using Numbers = std::vector<Number>;

struct NumberType {
    Scalar scalar;
    bool weak = false;
    bool operator==(const NumberType&) const = default;
};

inline NumberType type_of(const Number& number) { return {number.scalar(), number.weak}; }
NumberType promote(NumberType a, NumberType b);
bool holds_exactly(Scalar wide, Scalar narrow);
bool casts_within_kind(Scalar from, Scalar to);  // NumPy's "same_kind" rule

Number python_int(ir::Context& context, Int128 value);
std::optional<Int128> integer_constant(const Number& number);
// Whether the number, an integer or a bool, is sure to lie in the range of the integer type.
bool surely_fits(const Number& number, Scalar type);

// As an operand, or in `np.int8(x)`: a Python scalar must fit, and a NumPy one is cast as in C.
Value convert(Emitter& emitter, const Number& number, Scalar to);
// As in `a[i] = x`, where a NumPy scalar too must fit a signed type.
Value convert_for_store(Emitter& emitter, const Number& number, Scalar to);
Number to_python_int(Emitter& emitter, const Number& number);  // int(x)
Value to_index(Emitter& emitter, const Number& number);        // operator.index(x)
void check_is_index(Emitter& emitter, const Number& number);   // only its type
Value truth(const Number& number);

// A function of scalars. Given only Python scalars, an operator's has Python's meaning.
struct Ufunc {
    std::string_view name;  // NumPy's
    int arity;
    Number (*apply)(Emitter&, const Numbers&);
    std::string_view symbol;     // if it is an operator
    std::string_view math_name;  // if the math module has it too
};

std::span<const Ufunc> operator_ufuncs();
const Ufunc& find_operator(std::string_view symbol, int arity);
const Ufunc* find_ufunc(std::string_view name);
const Ufunc* find_math_function(std::string_view name);

}  // namespace lanefold::front
