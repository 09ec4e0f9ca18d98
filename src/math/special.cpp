// The error and gamma functions.
#include <cmath>
#include <numbers>

#include "math/coefficients.h"
#include "math/functions.h"

namespace lanefold::math {
namespace {

// From here on erfc is below 2^-bits.
double gaussian_limit(int bits) { return std::sqrt(bits * std::numbers::ln2); }

Pair log_of_pair(Arithmetic& m, const Pair& x, const Factored& high) {
    return long_log(m, high).with_low(x.low / x.high);
}

// lgamma(a) for a finite a > 0. From 3.5 on it is Stirling's series. Below, a = n + t is a step
// or two of gamma(a + 1) = a gamma(a) away from 2 + t. One logarithm serves both.
Pair positive_lgamma(Arithmetic& m, Value a) {
    const Value is_small = a < 3.5;
    const Value n = rint(a);
    const Value t = a - n;
    const Value step = select(is_small & (n > 1), select(n > 2, a - 1, 1), a);
    const Pair steps = select(eq(n, 0), m.long_mul_add(a, a, a), step);
    const Pair log = log_of_pair(m, steps, m.factor(steps.high));

    const Pair near_two = m.product(m.long_polynomial(t, series::lgamma, series::lgamma_low), t);
    const Pair small = near_two + log.scaled(select(n < 2, m.number(-1), 1));

    // (a - 1/2) (log(a) - 1) + (log(2 pi) - 1) / 2 + ..., scaled down where only the product
    // counts.
    const Value is_huge = a > two_to(2 * m.precision + 32);
    const Pair shifted = ordered_sum(select(is_huge, a * two_to(-32), a), m.number(-0.5));
    const Pair constant = m.pair(constant::half_log_two_pi);
    const Value inverse = 1 / a;
    const Value rest =
        m.mul_add(inverse, m.polynomial(inverse * inverse, series::stirling), constant.low);
    const Pair large =
        m.product(shifted, {log.high - 1, log.low}) + ordered_sum(constant.high - 0.5, rest);
    return select(is_small, small, large)
        .normalized()
        .scaled(select(is_huge, m.number(two_to(32)), 1));
}

// log|gamma(x)|, away from the poles and infinity. For x = -a, |gamma(x)| gamma(a) is
// pi / |a sin(pi a)|, which a tiny a does not need: there gamma(x) is 1 / x.
Pair log_gamma(Arithmetic& m, Value x) {
    const Value a = abs(x);
    const Pair direct = positive_lgamma(m, a);
    const Value is_direct = x > -two_to(-m.precision - 6);
    const Values result =
        m.unless("reflection", is_direct, {direct.high, direct.low}, [&]() -> Values {
            const Value t = abs(a - rint(a));
            const Pair sinc = m.long_polynomial(m.product(t, t), series::sinc, series::sinc_low);
            const Pair factor = m.product(sinc, m.product(t, a)).normalized();
            const Pair sum =
                (direct + log_of_pair(m, factor, m.factor_normal(factor.high))).normalized();
            return {-sum.high, -sum.low};
        });
    return {result[0], result[1]};
}

Value is_pole(Value x) { return (x <= 0) & eq(rint(x), x); }

}  // namespace

Value erf(Arithmetic& m, Value x) {
    const Value a = minimum(abs(x), gaussian_limit(m.precision - 1));
    const Value z = a * a;
    // The quarter comes off exactly, which leaves the polynomial small.
    const Value head = m.mul_add(z, -0.25, m.numbers(series::erf)[0]);
    const Value near_zero = m.adjusted(a, m.mul_add(z, m.polynomial(z, series::erf, 1), head));

    // An eighth power stands in for exp(a^2) at a fraction of the cost. Carrying its excess over 1
    // keeps the errors small where erfc is large.
    Value excess = m.polynomial(a - 1, series::erf_tail);
    for (int squaring = 0; squaring < 2; ++squaring)
        excess = m.mul_add(excess, excess, excess + excess);
    const Value tail = 5.0 / 32 / (1 + m.mul_add(excess, excess, excess + excess));
    return copysign(select(a < 1, near_zero, 1 - tail), x);
}

Value erfc(Arithmetic& m, Value x) {
    const Value a = minimum(abs(x), gaussian_limit(m.max_exponent + m.precision + 1));
    const auto [q, rest] =
        m.quotient(exact_sum(a, m.number(-3)), exact_sum(a, m.number(3))).normalized();
    // The last place of q matters only towards -1, where the slope of the series is near 1.3 q^4.
    const Value nudge = select(q < 0, 1.3 * rest * (q * q) * (q * q), 0);
    const Pair smooth = ordered_sum(m.number(1), m.polynomial(q, series::erfc)).with_low(nudge);
    const auto [gaussian, k] = pair_exp(m, -m.product(a, a));
    const Pair above = m.product(gaussian.normalized(), smooth);
    const Value tail = Scaled{m.quotient(above, exact_sum(m.number(1), a + a)), k}.rounded(m);
    return select(x < 0, 2 - tail, tail);
}

Value gamma(Arithmetic& m, Value x) {
    const Value size = pair_exp(m, log_gamma(m, x)).rounded(m);
    const Value is_negative = (x < 0) & ne(2 * floor(0.5 * floor(x)), floor(x));
    const Value at_pole = select(eq(x, 0), copysign(infinity, x), not_a_number);
    return select(is_pole(x), at_pole, select(x < infinity, select(is_negative, -size, size), x));
}

Value lgamma(Arithmetic& m, Value x) {
    return select(is_pole(x) | eq(x, infinity), infinity, log_gamma(m, x).high);
}

}  // namespace lanefold::math
