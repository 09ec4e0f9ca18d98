// The `repair-division` pass: correctly rounded quotients and roots, from the device's estimate and
// an integer remainder. They hold for subnormals too, even where a device flushes them.
#include <cmath>

#include "lower/float_format.h"
#include "lower/gpu.h"

namespace lanefold::lower {
namespace {

using namespace ir;

// Vulkan promises a float64 division only the accuracy of float32, hence Newton's steps.
Value reciprocal(Value x) {
    Value y = 1.0 / x;
    for (int step = 0; step < 2 && x.type().bits() == 64; ++step) y = y + y * (1.0 - x * y);
    return y;
}

// The arithmetic of estimates, in wrapping integers of a float's width.
struct Estimates : Format {
    using Format::Format;

    Value in_one_to_two(Value significand) const {
        return bitcast(real, significand + unit() * (bias - 1));
    }
    Value whole(Value x, int scale) const {
        return cast(word, cast(signed_word, unary(Op::Floor, x * std::ldexp(1.0, scale))));
    }
    Value as_real(Value wrapped) const { return cast(real, cast(signed_word, wrapped)); }
    Value is_below_zero(Value wrapped) const { return cast(signed_word, wrapped) < 0; }
};

// The device's estimate may be a few units off. The remainder is then small, so it can be computed
// in wrapping integers, and it tells how far.
Value exact_quotient(Value x, Value y) {
    const Estimates f(x);
    const Parts a = f.parts(x);
    const Parts b = f.parts(y);
    const int scale = f.precision + 1;
    const Value inverse = reciprocal(f.in_one_to_two(b.significand));
    const auto rest_after = [&](Value q) { return (a.significand << scale) - q * b.significand; };
    Value q = f.whole(f.in_one_to_two(a.significand) * inverse, scale);
    q = q + f.whole(f.as_real(rest_after(q)) * inverse, 1 - f.precision);
    const Value rest = rest_after(q);
    q = select(f.is_below_zero(rest), q - 1, q + cast(f.word, rest >= b.significand));
    const Value is_inexact = ne(rest, 0) & ne(rest, b.significand) & ne(rest, -b.significand);

    return f.quotient(a, b, q << 1 | cast(f.word, is_inexact), scale + 1);
}

Value exact_root(Value x) {
    const Estimates f(x);
    const Parts a = f.parts(x);
    const Value odd = cast(f.word, a.exponent & 1);
    const Value square = f.in_one_to_two(a.significand + odd * f.unit());
    Value estimate = sqrt(square);
    for (int step = 0; step < 2 && f.width == 64; ++step)
        estimate = 0.5 * (estimate + square * reciprocal(estimate));
    const auto rest_after = [&](Value q) {
        return (a.significand << (odd + (f.precision + 1))) - q * q;
    };
    Value q = f.whole(estimate, f.precision);
    q = q + f.whole(f.as_real(rest_after(q)) / estimate, -f.precision - 1);
    const Value rest = rest_after(q);
    q = select(f.is_below_zero(rest), q - 1, q + cast(f.word, rest > q + q));
    return f.root(x, q << 1 | cast(f.word, ne(rest_after(q), 0)), f.precision + 1);
}

}  // namespace

void repair_division(Kernel& kernel, const target::Settings& settings) {
    if (settings.machine.gpu.has_exact_division) return;
    replace_in_launches(kernel, [&](Value node, const Values& operands) {
        if (settings.math == target::MathMode::Fast && node.type() == Scalar::F32) return Value();
        return node.is(Op::Div)    ? exact_quotient(operands[0], operands[1])
               : node.is(Op::Sqrt) ? exact_root(operands[0])
                                   : Value();
    });
}

}  // namespace lanefold::lower
