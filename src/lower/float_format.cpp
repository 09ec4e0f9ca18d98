#include "lower/float_format.h"

namespace lanefold::lower {

using namespace ir;

Format::Format(Context& context, Scalar real)
    : context(context),
      real(real),
      width(Type(real).bits()),
      word(integer_scalar(width, false)),
      signed_word(integer_scalar(width, true)),
      precision(width == 32 ? 24 : 53),
      bias(width == 32 ? 127 : 1023) {}

Parts Format::parts(Value x) const {
    const Value size = magnitude(x);
    const Value field = size >> (precision - 1);
    const Value fraction = size & (unit() - 1);
    const Value lacking =
        select(eq(field, 0), unary(Op::LeadingZeros, fraction) - (width - precision), 0);
    return {fraction << lacking | unit(),
            cast(Scalar::I32, maximum(field, 1)) - cast(Scalar::I32, lacking) - bias,
            ne(bitcast(word, x), size),
            eq(size, 0),
            eq(size, infinity()),
            size > infinity()};
}

Value Format::with_sign(Value magnitude, Value is_negative) const {
    return bitcast(real, magnitude | cast(word, is_negative) << (width - 1));
}

Value Format::special(Value is_nan, Value is_infinite, Value is_negative) const {
    return select(is_nan, bitcast(real, infinity() | unit() >> 1),
                  with_sign(select(is_infinite, infinity(), 0), is_negative));
}

Value Format::rounded(Value digits, Value scale, Value is_negative) const {
    const int bits = digits.type().bits();
    const Value zeros = unary(Op::LeadingZeros, digits);
    const Value exponent = scale + (bits - 1) - cast(Scalar::I32, zeros);
    const Value held = maximum(exponent, 1 - bias);
    const Value below = cast(digits.type().scalar, held - exponent) + (bits - precision - 1);
    const Value full = digits << zeros;
    const Value halves = full >> below;
    const Value rounds_up = ne(halves & 1, 0) & (ne(halves & 2, 0) | ne(halves << below, full));
    const Value size = (cast(word, held + (bias - 1)) << (precision - 1)) +
                       cast(word, halves >> 1) + cast(word, rounds_up);
    return with_sign(select(exponent > bias, infinity(), size), is_negative);
}

Value Format::quotient(const Parts& a, const Parts& b, Value digits, int places) const {
    const Value is_negative = a.is_negative ^ b.is_negative;
    const Value is_nan =
        a.is_nan | b.is_nan | (a.is_zero & b.is_zero) | (a.is_infinite & b.is_infinite);
    return select(a.is_regular() & b.is_regular(),
                  rounded(digits, a.exponent - b.exponent - places, is_negative),
                  special(is_nan, a.is_infinite | b.is_zero, is_negative));
}

Value Format::root(Value x, Value digits, int places) const {
    const Parts a = parts(x);
    return select(a.is_regular() & ~a.is_negative,
                  rounded(digits, (a.exponent >> 1) - places, context.boolean(false)),
                  special(a.is_nan | (a.is_negative & ~a.is_zero), a.is_infinite, a.is_negative));
}

void replace_nodes(Block& block, const Replacement& replacement) {
    Substitution replaced;
    ValueSet seen;
    for_each_use(block, [&](Value use) {
        post_order(
            use, [&](Value value) { return seen.contains(value); },
            [&](Value value) {
                seen.insert(value);
                if (value.operands().empty() || value.is(Op::Array)) return;
                value.context().position = value.position();
                if (const Value other = replacement(value, replaced(value.operands())))
                    replaced.set(value, other);
            });
    });
    replaced.apply(block);
}

void replace_in_launches(Kernel& kernel, const Replacement& replacement) {
    walk(kernel.body, [&](Statement& launch) {
        if (!launch.is(Kind::Launch)) return;
        DependsOn is_own(defined_within(launch));
        replace_nodes(launch.body(), [&](Value node, const Values& operands) {
            return is_own(node) ? replacement(node, operands) : Value();
        });
    });
}

}  // namespace lanefold::lower
