// Remainders and the parts of a float. These have one right answer, whatever the mode.
#include "math/functions.h"

namespace lanefold::math {
namespace {

// a mod b, for a quotient that a float holds exactly. Rounding can only make it one too large.
Value short_remainder(const Arithmetic& m, Value a, Value b) {
    const Value rest = m.residual(a, floor(a / b), b);
    return select(rest < 0, rest + b, rest);
}

// Long division, which takes nearly `precision` bits off the dividend at each step.
Value long_remainder(Arithmetic& m, Value a, Value b) {
    const Value normal = select(b < 1, b * two_to(m.precision), b);
    const Value mantissa = normal / m.leading_power(normal);
    const Value start = select((b > 0) & (a < infinity), a, not_a_number);
    return m.builder.repeat({start}, [&](const Values& state) -> Values {
        const Value rest = state[0];
        m.builder.exit_if(~(rest >= b), {rest});
        const Value divisor =
            maximum(b, mantissa * (m.leading_power(rest) * two_to(3 - m.precision)));
        if (m.is_fused) return {short_remainder(m, rest, divisor)};
        const Value shrink = select(rest > 1, m.number(two_to(-m.precision)), 1);
        return {short_remainder(m, rest * shrink, divisor * shrink) / shrink};
    })[0];
}

// For an `a` and a `b` that are not negative.
Value positive_remainder(Arithmetic& m, Value a, Value b) {
    const Value is_short =
        (a / b < two_to(m.precision - 1)) & (a + b < two_to(m.max_exponent - m.precision));
    return m.unless("remainder", is_short, {short_remainder(m, a, b)},
                    [&]() -> Values { return {long_remainder(m, a, b)}; })[0];
}

// Whether a remainder with the dividend's sign is one divisor away from Python's.
Value has_wrong_sign(Value rest, Value y) { return ne(rest, 0) & ((rest < 0) ^ (y < 0)); }

// As frexp has it, the mantissa lies in [1/2, 1), and a zero, infinity or NaN is its own.
Factored binary_parts(const Arithmetic& m, Value x) {
    const Value is_tiny = abs(x) < m.smallest_normal();
    const Value normal = select(is_tiny, x * two_to(m.precision), x);
    const Bits power = m.bits(m.leading_power(normal));
    const Value mantissa = ((m.bits(normal) ^ power) | m.bits(m.number(0.5))).as_float();
    const Value exponent =
        m.factor_normal(power.as_float()).exponent + select(is_tiny, m.number(1 - m.precision), 1);
    const Value is_regular = ne(x, 0) & is_finite(x);
    return {select(is_regular, mantissa, x), select(is_regular, exponent, 0)};
}

}  // namespace

Value fmod(Arithmetic& m, Value x, Value y) {
    return copysign(positive_remainder(m, abs(x), abs(y)), x);
}

// Reducing by twice the divisor keeps the parity of the quotient, which settles a tie.
Value remainder(Arithmetic& m, Value x, Value y) {
    const Value b = abs(y);
    const Value rest = positive_remainder(m, abs(x), b + b);
    const Value less = rest - b;
    return m.times_sign_of(
        select(rest + rest > b, select(less + less >= b, less - b, less), abs(rest)), x);
}

Value floor_mod(Arithmetic& m, Value x, Value y) {
    const Value rest = fmod(m, x, y);
    return copysign(select(has_wrong_sign(rest, y), rest + y, rest), y);
}

// The steps are CPython's and NumPy's, since for large quotients their roundings show.
Value floor_divide(Arithmetic& m, Value x, Value y) {
    const Value rest = fmod(m, x, y);
    const Value truncated = (x - rest) / y;
    const Value quotient = select(has_wrong_sign(rest, y), truncated - 1, truncated);
    const Value whole =
        select(quotient - floor(quotient) > 0.5, floor(quotient) + 1, floor(quotient));
    return select(eq(y, 0), x / y, select(eq(quotient, 0), copysign(0.0, x / y), whole));
}

Value frexp_mantissa(Arithmetic& m, Value x) { return binary_parts(m, x).mantissa; }

Value frexp_exponent(Arithmetic& m, Value x) { return binary_parts(m, x).exponent; }

// Starting from the mantissa makes the first of the two factors exact.
Value ldexp(Arithmetic& m, Value x, Value n) {
    const int far = 4 * m.max_exponent;
    const Value shift = cast(m.type, cast(ir::Scalar::I32, minimum(maximum(n, -far), far)));
    const auto [mantissa, exponent] = binary_parts(m, x);
    const int reach = 2 * (m.max_exponent - 1);
    return m.scale(mantissa, m.nearest(clamp(exponent + shift, -reach, reach)));
}

Value next_after(Arithmetic& m, Value x, Value y) {
    const Bits one = m.pattern(1);
    const Value is_outwards = (x < y) ^ (x < 0);
    const Value neighbour =
        select(is_outwards, (m.bits(x) + one).as_float(), (m.bits(x) - one).as_float());
    const Value moved = select(eq(x, 0), copysign(one.as_float(), y), neighbour);
    return select((x < y) | (y < x), moved, select(is_nan(x), x, y));
}

}  // namespace lanefold::math
