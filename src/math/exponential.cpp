// Exponentials and hyperbolic functions: x = k log(2) + r, and exp(x) = 2^k exp(r).
#include <numbers>

#include "math/coefficients.h"
#include "math/functions.h"

namespace lanefold::math {
namespace {

using std::numbers::ln2;
using std::numbers::log2e;

// Beyond these, a power of two rounds to zero or to infinity.
int least_power(const Arithmetic& m) { return -(m.max_exponent + m.precision + 1); }
int greatest_power(const Arithmetic& m) { return m.max_exponent + 3; }

Value within_range(const Arithmetic& m, Value x) {
    return clamp(x, least_power(m) * ln2, greatest_power(m) * ln2);
}

Pair within_range(const Arithmetic& m, const Pair& x) {
    const Value high = within_range(m, x.high);
    return {high, x.low ? select(eq(high, x.high), x.low, 0) : x.low};
}

struct Reduced {
    Whole k;
    Pair r;         // exact, but for the last bits of a low word that is not normalized
    Value rounded;  // r as one float
};

Reduced reduce(const Arithmetic& m, const Pair& x) {
    const Pair log_2 = m.pair(constant::ln_2);
    const Whole k = m.nearest_product(x.high, log2e);
    const Value high = m.mul_add(k.value, -log_2.high, x.high);
    if (!x.low) return {k, {high, k.value * -log_2.low}, m.mul_add(k.value, -log_2.low, high)};
    const Pair r = {high, m.mul_add(k.value, -log_2.low, x.low)};
    return {k, r, r.rounded()};
}

// 1 + r is summed exactly, so only the terms from r^2 on see the rounding of r.
Pair exp_near_zero(const Arithmetic& m, const Pair& r, Value rounded) {
    const Value tail = m.mul_add(rounded * rounded, m.polynomial(rounded, series::exp), r.low);
    return ordered_sum(m.number(1), r.high).with_low(tail);
}

Pair expm1_near_zero(const Arithmetic& m, const Pair& reduced) {
    const auto [r, rest] = reduced.normalized();
    const Value tail =
        m.mul_add(r * r * r, m.polynomial(r, series::expm1), m.mul_add(rest, r, rest));
    return m.long_mul_add(0.5 * r, r, r).with_low(tail);
}

// (exp(a) + sign exp(-a)) / 2 = 2^k ((1/2 + w) cosh r + (1/2 - w) sinh r), w = sign 2^(-2k - 1).
// The half is inside the scaling, so the result overflows no sooner than it must.
Value hyperbolic(const Arithmetic& m, Value x, int sign) {
    const auto [k, exact, r] = reduce(m, minimum(abs(x), greatest_power(m) * ln2));
    const Value w =
        m.power_of_two(m.nearest(maximum(m.mul_add(k.value, -2, -1), -2 * m.precision)));
    const Pair more = ordered_sum(m.number(0.5), w);
    const Value less = 1 - more.high;
    const Value even = sign > 0 ? more.high : less;
    const Value odd = sign > 0 ? less : more.high;

    const Value z = r * r;
    const Value cosh_tail = m.mul_add(z * z, m.polynomial(z, series::cosh), 0.5 * z);
    const Value sinh_tail = m.mul_add(r * z, m.polynomial(z, series::sinh), exact.low);
    const Pair head = m.long_mul_add(odd, exact.high, even);
    const Value rest = m.mul_add(more.low, sign > 0 ? 1 - r : r - 1, head.low);
    return m.scale(head.high + m.mul_add(even, cosh_tail, m.mul_add(odd, sinh_tail, rest)), k);
}

}  // namespace

Scaled pair_exp(Arithmetic& m, const Pair& x) {
    const auto [k, r, rounded] = reduce(m, within_range(m, x));
    return {exp_near_zero(m, r, rounded), k};
}

Scaled long_exp(Arithmetic& m, const Pair& x) {
    const Reduced reduced = reduce(m, within_range(m, x));
    const Pair excess = expm1_near_zero(m, reduced.r);
    return {ordered_sum(m.number(1), excess.high).with_low(excess.low).normalized(), reduced.k};
}

Value exp(Arithmetic& m, Value x) {
    // Horner's rule holds the bound only when each of its steps rounds once.
    if (!m.is_fused && !m.is_fast) return pair_exp(m, x).rounded(m);
    const auto [k, exact, r] = reduce(m, within_range(m, x));
    return m.scale(m.mul_add(m.mul_add(m.polynomial(r, series::exp), r, 1), r, 1), k);
}

Value exp2(Arithmetic& m, Value x) {
    const Value limited = clamp(x, least_power(m), greatest_power(m));
    const Whole k = m.nearest(limited);
    const Value r = limited - k.value;
    if (m.is_fused || m.is_fast) return m.scale(m.mul_add(m.polynomial(r, series::exp2), r, 1), k);
    const Pair natural = m.product(r, m.pair(constant::ln_2).normalized());
    return Scaled{exp_near_zero(m, natural, natural.high), k}.rounded(m);
}

// exp(x) - 1 = 2^k ((1 - 2^-k) + expm1(r))
Value expm1(Arithmetic& m, Value x) {
    const Reduced reduced = reduce(m, clamp(x, -(m.precision + 2) * ln2, greatest_power(m) * ln2));
    const Value unit = m.power_of_two(m.nearest(maximum(-reduced.k.value, -2 * m.precision)));
    const Pair base = exact_sum(m.number(1), -unit);
    const Pair excess = expm1_near_zero(m, reduced.r);
    const Pair sum = ordered_sum(base.high, excess.high).with_low(base.low + excess.low);
    return copysign(Scaled{sum, reduced.k}.rounded(m), x);
}

Value sinh(Arithmetic& m, Value x) { return copysign(hyperbolic(m, x, -1), x); }

Value cosh(Arithmetic& m, Value x) { return hyperbolic(m, x, +1); }

Value tanh(Arithmetic& m, Value x) {
    const Value a = minimum(abs(x), (m.precision + 3) * ln2 / 2);
    const auto [k, exact, r] = reduce(m, a + a);
    const Value power = m.power_of_two(k);
    const Value excess = m.mul_add(r * r, m.polynomial(r, series::exp), r);
    const Value above = m.mul_add(power, excess, power + 1);  // exp(2a) + 1
    if (m.is_fast) return copysign(m.mul_add(power, excess, power - 1) / above, x);

    // From 1 on, 2 / above is under a quarter, and its errors count for no more than that.
    const Value z = a * a;
    const Value near_zero = m.adjusted(a, m.mul_add(z, m.polynomial(z, series::tanh), -0.25 * z));
    return copysign(select(a < 1, near_zero, 1 - 2 / above), x);
}

}  // namespace lanefold::math
