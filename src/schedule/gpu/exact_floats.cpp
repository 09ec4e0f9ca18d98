// The `emulate-fma` and `repair-division` passes: correctly rounded results, from integer
// arithmetic on significands. They hold for subnormals too, even where a device flushes them.
#include <cmath>

#include "ir/operations.h"
#include "ir/walk.h"
#include "schedule/gpu/passes.h"

namespace lanefold::schedule::gpu {
namespace {

using namespace ir;

// significand * 2^(exponent - precision + 1), with the significand's leading bit in its place.
struct Parts {
    Value significand;
    Value exponent;  // an I32
    Value is_negative;
    Value is_zero;
    Value is_infinite;
    Value is_nan;

    Value is_regular() const { return ~(is_zero | is_infinite | is_nan); }
};

class Format {
public:
    explicit Format(Value like)
        : context(like.context()),
          real(like.type().scalar),
          width(like.type().bits()),
          word(integer_scalar(width, false)),
          signed_word(integer_scalar(width, true)),
          precision(width == 32 ? 24 : 53),
          bias(width == 32 ? 127 : 1023) {}

    Parts parts(Value x) const {
        const Value bits = bitcast(word, x);
        const Value magnitude = bits << 1 >> 1;
        const Value field = magnitude >> (precision - 1);
        const Value fraction = magnitude & (unit() - 1);
        const Value lacking =
            select(eq(field, 0), unary(Op::LeadingZeros, fraction) - (width - precision), 0);
        return {fraction << lacking | unit(),
                cast(Scalar::I32, maximum(field, 1)) - cast(Scalar::I32, lacking) - bias,
                ne(bits, magnitude),
                eq(magnitude, 0),
                eq(magnitude, infinity()),
                magnitude > infinity()};
    }

    // The nearest float to digits * 2^scale. If that is not exact, `digits` is odd and has at least
    // two bits more than the precision.
    Value rounded(Value digits, Value scale, Value is_negative) const {
        const int bits = digits.type().bits();
        const Value zeros = unary(Op::LeadingZeros, digits);
        const Value exponent = scale + (bits - 1) - cast(Scalar::I32, zeros);
        const Value held = maximum(exponent, 1 - bias);
        const Value below = cast(digits.type().scalar, held - exponent) + (bits - precision - 1);
        const Value full = digits << zeros;
        const Value halves = full >> below;
        const Value rounds_up = ne(halves & 1, 0) & (ne(halves & 2, 0) | ne(halves << below, full));
        const Value magnitude = (cast(word, held + (bias - 1)) << (precision - 1)) +
                                cast(word, halves >> 1) + cast(word, rounds_up);
        return with_sign(select(exponent > bias, infinity(), magnitude), is_negative);
    }

    Value with_sign(Value magnitude, Value is_negative) const {
        return bitcast(real, magnitude | cast(word, is_negative) << (width - 1));
    }
    Value unit() const { return context.literal(word, uint64_t{1} << (precision - 1)); }
    Value infinity() const { return unit() * (2 * bias + 1); }
    Value nan() const { return bitcast(real, infinity() | unit() >> 1); }
    Value in_one_to_two(Value significand) const {
        return bitcast(real, significand + unit() * (bias - 1));
    }

    // Vulkan promises a float64 division only the accuracy of float32, hence Newton's steps.
    Value reciprocal(Value x) const {
        Value y = 1.0 / x;
        for (int step = 0; step < 2 && width == 64; ++step) y = y + y * (1.0 - x * y);
        return y;
    }
    Value whole(Value x, int scale) const {
        return cast(word, cast(signed_word, unary(Op::Floor, x * std::ldexp(1.0, scale))));
    }
    Value as_real(Value wrapped) const { return cast(real, cast(signed_word, wrapped)); }
    Value is_below_zero(Value wrapped) const { return cast(signed_word, wrapped) < 0; }

    Context& context;
    const Scalar real;
    const int width;
    const Scalar word;
    const Scalar signed_word;
    const int precision;
    const int bias;
};

// The device's estimate may be a few units off. The remainder is then small, so it can be computed
// in wrapping integers, and it tells how far.
Value exact_quotient(Value x, Value y) {
    const Format f(x);
    const Parts a = f.parts(x);
    const Parts b = f.parts(y);
    const int scale = f.precision + 1;
    const Value inverse = f.reciprocal(f.in_one_to_two(b.significand));
    const auto rest_after = [&](Value q) { return (a.significand << scale) - q * b.significand; };
    Value q = f.whole(f.in_one_to_two(a.significand) * inverse, scale);
    q = q + f.whole(f.as_real(rest_after(q)) * inverse, 1 - f.precision);
    const Value rest = rest_after(q);
    q = select(f.is_below_zero(rest), q - 1, q + cast(f.word, rest >= b.significand));
    const Value is_inexact = ne(rest, 0) & ne(rest, b.significand) & ne(rest, -b.significand);

    const Value is_negative = a.is_negative ^ b.is_negative;
    const Value is_nan =
        a.is_nan | b.is_nan | (a.is_zero & b.is_zero) | (a.is_infinite & b.is_infinite);
    const Value special =
        select(is_nan, f.nan(),
               f.with_sign(select(a.is_infinite | b.is_zero, f.infinity(), 0), is_negative));
    return select(a.is_regular() & b.is_regular(),
                  f.rounded(q << 1 | cast(f.word, is_inexact),
                            a.exponent - b.exponent - (scale + 1), is_negative),
                  special);
}

Value exact_root(Value x) {
    const Format f(x);
    const Parts a = f.parts(x);
    const Value odd = cast(f.word, a.exponent & 1);
    const Value square = f.in_one_to_two(a.significand + odd * f.unit());
    Value estimate = sqrt(square);
    for (int step = 0; step < 2 && f.width == 64; ++step)
        estimate = 0.5 * (estimate + square * f.reciprocal(estimate));
    const auto rest_after = [&](Value q) {
        return (a.significand << (odd + (f.precision + 1))) - q * q;
    };
    Value q = f.whole(estimate, f.precision);
    q = q + f.whole(f.as_real(rest_after(q)) / estimate, -f.precision - 1);
    const Value rest = rest_after(q);
    q = select(f.is_below_zero(rest), q - 1, q + cast(f.word, rest > q + q));
    const Value root = f.rounded(q << 1 | cast(f.word, ne(rest_after(q), 0)),
                                 (a.exponent >> 1) - (f.precision + 1), f.context.boolean(false));
    return select(a.is_negative & ~a.is_zero, f.nan(), select(a.is_regular(), root, x));
}

// An unsigned integer of 128 bits. A U64 count that has wrapped below 0 shifts everything out.
struct Wide {
    Value high;
    Value low;

    Wide operator<<(Value n) const {
        return {high << n | low >> (64 - n) | low << (n - 64), low << n};
    }
    Wide operator>>(Value n) const {
        return {high >> n, low >> n | high << (64 - n) | high >> (n - 64)};
    }
    Wide operator+(const Wide& b) const {
        return {high + b.high + cast(Scalar::U64, low + b.low < low), low + b.low};
    }
    Wide negated_if(Value condition) const {
        return {select(condition, ~high + cast(Scalar::U64, eq(low, 0)), high),
                select(condition, -low, low)};
    }
    // Shifts right, and sets the last bit if any that was set is lost.
    Wide shrunk(Value n) const {
        const Wide kept = *this >> n;
        const Wide back = kept << n;
        return {kept.high, kept.low | cast(Scalar::U64, ne(back.high, high) | ne(back.low, low))};
    }
};

Value exact_fma(Value x, Value y, Value z) {
    const Format f(x);
    const Parts a = f.parts(x);
    const Parts b = f.parts(y);
    const Parts c = f.parts(z);
    // Both terms have their unit at bit 124, and end in enough zeros that a cancellation is exact.
    const auto raised = [&](const Parts& parts, int bit) {
        return cast(Scalar::U64, parts.significand) << (bit + 1 - f.precision);
    };
    const Wide product{binary(Op::MulHigh, raised(a, 62), raised(b, 62)),
                       raised(a, 62) * raised(b, 62)};
    const Wide addend{select(c.is_zero, 0, raised(c, 60)), f.context.integer(Scalar::U64, 0)};
    const Value product_exponent = a.exponent + b.exponent;
    const Value exponent =
        select(c.is_zero, product_exponent, maximum(product_exponent, c.exponent));
    const auto aligned = [&](const Wide& term, Value own, Value is_negative) {
        return term.shrunk(cast(Scalar::U64, exponent - own)).negated_if(is_negative);
    };
    const Wide sum = aligned(product, product_exponent, a.is_negative ^ b.is_negative) +
                     aligned(addend, c.exponent, c.is_negative);
    const Value is_negative = cast(Scalar::I64, sum.high) < 0;
    const Wide size = sum.negated_if(is_negative);
    const Value zeros = select(eq(size.high, 0), unary(Op::LeadingZeros, size.low) + 64,
                               unary(Op::LeadingZeros, size.high));
    const Wide full = size << zeros;
    const Value result = f.rounded(full.high | cast(Scalar::U64, ne(full.low, 0)),
                                   exponent - cast(Scalar::I32, zeros) - 60, is_negative);

    // With a zero, an infinity or a NaN for a factor, the size of the other does not matter.
    const auto plain = [](const Parts& parts, Value value) {
        return select(parts.is_regular(), copysign(1.0, value), value);
    };
    return select(a.is_regular() & b.is_regular() & ~(c.is_infinite | c.is_nan),
                  select(eq(zeros, 128), 0.0, result), plain(a, x) * plain(b, y) + z);
}

void replace_nodes(Block& block, const std::function<Value(Value, const Values&)>& replacement) {
    Substitution replaced;
    ValueSet seen;
    for_each_use(block, [&](Value use) {
        post_order(
            use, [&](Value value) { return seen.contains(value); },
            [&](Value value) {
                seen.insert(value);
                if (!value.type().is_float() || value.is(Op::Array)) return;
                value.context().position = value.position();
                if (const Value other = replacement(value, replaced(value.operands())))
                    replaced.set(value, other);
            });
    });
    replaced.apply(block);
}

}  // namespace

void emulate_fma(Kernel& kernel, const target::Settings& settings) {
    if (settings.machine.has_fma) return;
    replace_nodes(kernel.body, [](Value node, const Values& operands) {
        return node.is(Op::Fma) ? exact_fma(operands[0], operands[1], operands[2]) : Value();
    });
}

void repair_division(Kernel& kernel, const target::Settings& settings) {
    if (settings.machine.gpu.has_exact_division) return;
    walk(kernel.body, [&](Statement& launch) {
        if (!launch.is(Kind::Launch)) return;
        Dependence is_own(defined_within(launch));
        replace_nodes(launch.body(), [&](Value node, const Values& operands) {
            const bool is_left =
                settings.math == target::MathMode::Fast && node.type() == Scalar::F32;
            if (is_left || !is_own(node)) return Value();
            return node.is(Op::Div)    ? exact_quotient(operands[0], operands[1])
                   : node.is(Op::Sqrt) ? exact_root(operands[0])
                                       : Value();
        });
    });
}

}  // namespace lanefold::schedule::gpu
