// A check tests the operands where it can, since the result may be computed in float32, and a
// replay would have to compute it again. A NaN never raises.
#include "front/values/float_errors.h"

#include <limits>

namespace lanefold::front {
namespace {

using ir::Error;
using ir::Op;

constexpr double infinity = std::numeric_limits<double>::infinity();

Value is_finite(Value x) { return abs(x) < infinity; }
Value is_infinite(Value x) { return eq(abs(x), infinity); }
Value is_whole(Value x) {
    return x.is(Op::Cast) && x[0].type().is_integer() ? x.context().boolean(true)
                                                      : eq(x, unary(Op::Trunc, x));
}
Value is_pole_of_gamma(Value x) { return (x <= 0) & is_whole(x); }
Value is_beyond(Value x, double largest) { return (largest < x) & (x < infinity); }

Value divides_by_zero(Value base, Value exponent) {
    return eq(base, 0) & (exponent < 0) & is_finite(exponent);
}
Value is_complex_power(Value base, Value exponent) {
    return (base < 0) & (-infinity < base) & is_finite(exponent) & ~is_whole(exponent);
}
Value power_overflows(Value base, Value exponent, Value result) {
    const bool shrinks = exponent.as_float() >= 0.0 && exponent.as_float() <= 1.0;
    return base.context().boolean(!shrinks) & is_infinite(result) & is_finite(base) &
           is_finite(exponent);
}

using Test = Value (*)(Value x, Value y, Value result);

struct Failure {
    std::string_view functions;
    Error error;
    Test occurs;
};

constexpr Failure failures[] = {
    {" sqrt ", Error::Value, [](Value x, Value, Value) { return x < 0; }},
    {" _log log2 log10 ", Error::Value, [](Value x, Value, Value) { return x <= 0; }},
    {" log1p ", Error::Value, [](Value x, Value, Value) { return x <= -1; }},
    {" sin cos tan ", Error::Value, [](Value x, Value, Value) { return is_infinite(x); }},
    {" asin acos ", Error::Value, [](Value x, Value, Value) { return 1 < abs(x); }},
    {" acosh ", Error::Value, [](Value x, Value, Value) { return x < 1; }},
    {" atanh ", Error::Value, [](Value x, Value, Value) { return 1 <= abs(x); }},
    {" gamma ", Error::Value, [](Value x, Value, Value) { return is_pole_of_gamma(x); }},
    {" lgamma ", Error::Value,
     [](Value x, Value, Value) { return is_pole_of_gamma(x) & is_finite(x); }},
    {" fmod remainder ", Error::Value,
     [](Value x, Value y, Value) { return (is_infinite(x) & eq(y, y)) | (eq(y, 0) & eq(x, x)); }},
    {" pow ", Error::Value,
     [](Value x, Value y, Value) { return divides_by_zero(x, y) | is_complex_power(x, y); }},

    {" exp expm1 ", Error::Overflow,
     [](Value x, Value, Value) { return is_beyond(x, 0x1.62e42fefa39efp9); }},
    {" exp2 ", Error::Overflow,
     [](Value x, Value, Value) { return is_beyond(x, 0x1.fffffffffffffp9); }},
    {" sinh cosh ", Error::Overflow,
     [](Value x, Value, Value) { return is_beyond(abs(x), 0x1.633ce8fb9f87dp9); }},
    {" gamma ", Error::Overflow,
     [](Value x, Value, Value) {
         return is_beyond(x, 0x1.573fae561f647p7) | (abs(x) <= 0x1p-1024);
     }},
    {" lgamma ", Error::Overflow,
     [](Value x, Value, Value) { return is_beyond(x, 0x1.754d9278b51a7p1014); }},
    {" pow ", Error::Overflow, power_overflows},
};

}  // namespace

void check_float_power(Emitter& emitter, Value base, Value exponent, Value result) {
    if (!emitter.has_float_errors) return;
    emitter.check(~divides_by_zero(base, exponent), Error::ZeroDivision,
                  "0.0 cannot be raised to a negative power");
    emitter.check(~is_complex_power(base, exponent), Error::Value,
                  "a negative number to a fractional power is complex; in a kernel, convert the "
                  "base with complex()");
    emitter.check(~power_overflows(base, exponent, result), Error::Overflow,
                  "Numerical result out of range");
}

void check_math_function(Emitter& emitter, std::string_view name, Value x, Value y, Value result) {
    if (!emitter.has_float_errors) return;
    const std::string word = " " + std::string(name) + " ";
    for (const auto& [functions, error, occurs] : failures) {
        if (functions.find(word) == std::string_view::npos) continue;
        emitter.check(~occurs(x, y, result), error,
                      error == Error::Value ? "math domain error" : "math range error");
    }
}

}  // namespace lanefold::front
