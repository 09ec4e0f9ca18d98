// The `emulate-fma` pass: a product and a sum with one rounding, from integer arithmetic.
#include "lower/float_format.h"
#include "lower/gpu.h"

namespace lanefold::lower {
namespace {

using namespace ir;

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

}  // namespace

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

void emulate_fma(Kernel& kernel, const target::Settings& settings) {
    if (settings.machine.has_fma) return;
    replace_nodes(kernel.body, [](Value node, const Values& operands) {
        return node.is(Op::Fma) ? exact_fma(operands[0], operands[1], operands[2]) : Value();
    });
}

}  // namespace lanefold::lower
