// asin, acos, atan and atan2: a multiple of pi/4 plus an odd series in a number no larger than 1/2.
#include "math/coefficients.h"
#include "math/functions.h"

namespace lanefold::math {
namespace {

// eighths * pi/4 + rest, for 0 to 4 eighths of a turn.
Value add_eighths(const Arithmetic& m, Value eighths, const Pair& rest) {
    const Pair eighth = m.pair(constant::quarter_pi);
    const Value low = m.mul_add(eighths, eighth.low, rest.low);
    if (m.is_fast) return m.mul_add(eighths, eighth.high, rest.high + low);
    return ordered_sum(eighths * eighth.high, rest.high).with_low(low).rounded();
}

// asin(a) up to 1/2, and beyond it asin(sqrt((1 - a) / 2)), which is acos(a) / 2.
Pair folded_asin(const Arithmetic& m, Value a) {
    const Value z = minimum(a * a, m.mul_add(a, -0.5, 0.5));
    const Pair s = select(a > 0.5, m.is_fast ? sqrt(z) : m.root(z), a);
    const Value cube = s.high * z;
    const Value series = m.polynomial(z, series::asin);
    return {s.high, s.low ? m.mul_add(cube, series, s.low) : cube * series};
}

// The angle of the point (run, rise) in the first quadrant, or of its mirror image in the second.
// Near the diagonal it is pi/4 + atan((rise - run) / (rise + run)), whose numerator is exact.
Value angle_of(const Arithmetic& m, Value rise, Value run, Value is_mirrored) {
    const Value smaller = minimum(rise, run);
    const Value larger = maximum(run, rise);
    const Value is_diagonal = smaller + smaller > larger;
    const Value is_steep = run < rise;
    const Value above = select(is_diagonal, rise - run, select(is_steep, -run, rise));
    const Pair below = ordered_sum(larger, select(is_diagonal, smaller, 0));
    const Value eighths = select(is_diagonal, 1, select(is_steep, m.number(2), 0));

    const auto [q, rest] = m.quotient(select(is_mirrored, -above, above), below);
    const Value z = q * q;
    const Value series = m.polynomial(z, series::atan);
    // The remainder of a tiny dividend underflows, but then the rounded quotient is the answer.
    const Value has_rest = smaller > m.smallest_normal() * two_to(m.precision + 2);
    const Value tail =
        m.is_fast ? q * z * series
                  : m.mul_add(q * z, series, select(has_rest, m.mul_add(-z, rest, rest), 0));
    return add_eighths(m, select(is_mirrored, 4 - eighths, eighths), {q, tail});
}

}  // namespace

Value asin(Arithmetic& m, Value x) {
    const Value is_folded = abs(x) > 0.5;
    const Pair rest = folded_asin(m, abs(x)).scaled(select(is_folded, m.number(-2), 1));
    return copysign(add_eighths(m, select(is_folded, m.number(2), 0), rest), x);
}

Value acos(Arithmetic& m, Value x) {
    const Value is_folded = abs(x) > 0.5;
    const Value factor = m.times_sign_of(select(is_folded, m.number(2), -1), x);
    return add_eighths(m, select(is_folded, 2 - factor, 2), folded_asin(m, abs(x)).scaled(factor));
}

Value atan(Arithmetic& m, Value x) {
    const Value rise = minimum(abs(x), two_to(2 * m.precision));
    return copysign(angle_of(m, rise, m.number(1), m.builder.context().boolean(false)), x);
}

Value atan2(Arithmetic& m, Value y, Value x) {
    const Value rise = abs(y);
    const Value run = abs(x);
    const Value larger = maximum(run, rise);
    const Value is_moderate =
        (larger > two_to(-m.max_exponent / 4)) & (larger < two_to(m.max_exponent / 2));
    // Otherwise the point moves along its ray to a moderate distance.
    const Values point = m.unless("atan2", is_moderate, {rise, run}, [&]() -> Values {
        const Value shrink = select(larger < infinity, m.number(two_to(-m.max_exponent / 3)), 0);
        const Value factor = select(larger < 1, two_to(3 * m.max_exponent / 4), shrink);
        return {select(eq(rise, infinity), 1, rise * factor),
                select(eq(run, infinity) | eq(larger, 0), 1, run * factor)};
    });
    return copysign(angle_of(m, point[0], point[1], m.has_sign_bit(x)), y);
}

}  // namespace lanefold::math
