// Logarithms and inverse hyperbolic functions.
//
// With x = 2^k (1 + f) and s = f / (2 + f), log(x) = k log(2) + 2 atanh(s). Written as
// f - f^2/2 + s (f^2/2 + s^2 P(s^2)), the last term is the only one that sees the rounding of s.
#include "math/coefficients.h"
#include "math/functions.h"

namespace lanefold::math {
namespace {

// log(1 + f) - (f - f^2/2) + small
Value third_order(const Arithmetic& m, Value f, Value small) {
    const Value s = f / (2 + f);
    const Value z = s * s;
    return m.mul_add(s, m.mul_add(z, m.polynomial(z, series::log), 0.5 * f * f), small);
}

Pair log1p_near_zero(const Arithmetic& m, Value f) {
    const Pair head = m.long_mul_add(-(0.5 * f), f, f);
    return {head.high, third_order(m, f, head.low)};
}

// k log(2) + rest
Pair add_octaves(const Arithmetic& m, Value k, const Pair& rest) {
    const Pair log_2 = m.pair(constant::ln_2);
    return ordered_sum(k * log_2.high, rest.high).with_low(m.mul_add(k, log_2.low, rest.low));
}

// octaves + log(mantissa) * factor, where `octaves` is the exponent's share.
Value in_other_base(const Arithmetic& m, const Factored& x, const Pair& octaves,
                    const Pair& factor) {
    const Value f = x.mantissa - 1;
    if (m.is_fast) {
        const Value natural = m.mul_add(-(0.5 * f), f, third_order(m, f, f));
        return m.mul_add(natural, factor.high, octaves.rounded());
    }
    const Value result =
        m.long_mul_add(log1p_near_zero(m, f).normalized(), factor, octaves).rounded();
    return select(is_nan(result), x.exponent, result);
}

// log(1 + x) + octaves log(2), where `octaves` may be null.
Pair log1p_and_octaves(const Arithmetic& m, const Pair& x, Value octaves) {
    const Pair sum = exact_sum(m.number(1), x.high);
    const auto [mantissa, k] = m.factor_normal(sum.high);
    const Pair f = select(eq(k, 0), x, Pair(mantissa - 1, sum.low).with_low(x.low));
    const Pair rest = log1p_near_zero(m, f.high).with_low(f.low / sum.high);
    return add_octaves(m, octaves ? k + octaves : k, rest);
}

// asinh and acosh are log1p(excess) until they equal log(2a), long before a^2 overflows.
Value inverse_hyperbolic(const Arithmetic& m, Value a, const Pair& excess) {
    const Value is_large = a > two_to(m.precision);
    const Pair result =
        log1p_and_octaves(m, select(is_large, a, excess), select(is_large, m.number(1), 0));
    return select(a < infinity, result.rounded(), a);
}

}  // namespace

Pair pair_log1p(Arithmetic& m, const Pair& x) { return log1p_and_octaves(m, x, {}); }

// 2 atanh(s + e) = 2s + s^3 P(s^2) + 2e / (1 - s^2), in pairs.
Pair long_log(Arithmetic& m, const Factored& x) {
    const Value f = x.mantissa - 1;
    const Value inverse = 1 / (x.mantissa + 1);
    const Value s = f * inverse;
    const Value twice = s + s;
    const Value error = m.residual(f - twice, s, f) * (inverse + inverse);

    const Pair z = m.product(s, s);
    const Pair rest = m.long_polynomial(z, series::long_log, series::long_log_low);
    Pair sum = m.long_mul_add(m.product(z, s), rest, twice);
    sum.low = m.mul_add(error, m.mul_add(z.high, z.high + 1, 1), sum.low);
    return add_octaves(m, x.exponent, sum);
}

Value log(Arithmetic& m, Value x) {
    const auto [mantissa, k] = m.factor(x);
    const Pair log_2 = m.pair(constant::ln_2);
    const Value f = mantissa - 1;
    // Both words of log(2) are positive, so an infinite k comes through as it is.
    const Value rest = m.mul_add(-(0.5 * f), f, third_order(m, f, k * log_2.low));
    return m.mul_add(k, log_2.high, f + rest);
}

Value log2(Arithmetic& m, Value x) {
    const Factored parts = m.factor(x);
    return in_other_base(m, parts, parts.exponent, m.pair(constant::log2_e));
}

Value log10(Arithmetic& m, Value x) {
    const Factored parts = m.factor(x);
    const Pair octave = m.pair(constant::log10_2);
    const Pair octaves = {parts.exponent * octave.high, parts.exponent * octave.low};
    return in_other_base(m, parts, octaves, m.pair(constant::log10_e));
}

Value log1p(Arithmetic& m, Value x) {
    const Value result = copysign(pair_log1p(m, x).rounded(), x);
    // The product is -infinity at -1 and infinity at infinity.
    const Value special = select(x < -1, not_a_number, x * infinity);
    return select((x > -1) & (x < infinity), result, special);
}

// log1p(a + (sqrt(1 + a^2) - 1))
Value asinh(Arithmetic& m, Value x) {
    const Value a = abs(x);
    const Pair root = m.root(m.product(a, a) + m.number(1));
    const Pair excess = ordered_sum(a, root.high - 1).with_low(root.low);
    return copysign(inverse_hyperbolic(m, a, excess), x);
}

// log1p(t + sqrt(t^2 + 2t)), with t = x - 1
Value acosh(Arithmetic& m, Value x) {
    const Value t = x - 1;
    const Pair root = m.root(m.product(t, t) + Pair(t + t));
    const Pair excess = ordered_sum(root.high, t).with_low(root.low);
    return select(x < 1, not_a_number, inverse_hyperbolic(m, x, excess));
}

// log1p(2a / (1 - a)) / 2
Value atanh(Arithmetic& m, Value x) {
    const Value a = abs(x);
    const Pair ratio = m.quotient(a + a, ordered_sum(m.number(1), -a));
    const Value special = select(eq(a, 1), m.number(infinity), not_a_number);
    return copysign(select(a < 1, 0.5 * pair_log1p(m, ratio).rounded(), special), x);
}

}  // namespace lanefold::math
