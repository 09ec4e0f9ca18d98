// Double-word arithmetic, built on sums and products whose rounding error is recovered exactly.
#include "math/arithmetic.h"

namespace lanefold::math {
namespace {

// Veltkamp's splitting: two halves so short that products of halves are exact.
Pair halves(Value x, int precision) {
    const Value spread = x * (two_to((precision + 1) / 2) + 1);
    const Value high = spread - (spread - x);
    return {high, x - high};
}

// `sum` plus the terms of a * b that involve one low word. The term with two is negligible.
Pair with_cross_terms(const Arithmetic& m, Pair sum, const Pair& a, const Pair& b) {
    if (a.low) sum.low = m.mul_add(a.low, b.high, sum.low);
    if (b.low) sum.low = m.mul_add(a.high, b.low, sum.low);
    return sum;
}

}  // namespace

Pair Pair::with_low(Value small) const {
    return {high, low && small ? low + small : low ? low : small};
}

Pair Pair::normalized() const { return low ? ordered_sum(high, low) : *this; }

Pair Pair::scaled(Operand power_of_two) const {
    return {high * power_of_two, low ? low * power_of_two : low};
}

Pair exact_sum(Value a, Value b) {
    const Value sum = a + b;
    const Value from_b = sum - a;
    return {sum, (a - (sum - from_b)) + (b - from_b)};
}

Pair ordered_sum(Value a, Value b) {
    const Value sum = a + b;
    return {sum, (a - sum) + b};
}

Pair Pair::plus(const Pair& other) const {
    return exact_sum(high, other.high).with_low(with_low(other.low).low);
}

Pair Pair::or_else(Value condition, const Pair& other) const {
    const Value chosen = select(condition, high, other.high);
    if (!low && !other.low) return chosen;
    const Value zero = high.context().real(high.type(), 0);
    return {chosen, select(condition, low ? low : zero, other.low ? other.low : zero)};
}

Pair Arithmetic::product(const Pair& a, const Pair& b) const {
    const Value high = a.high * b.high;
    if (is_fused) return with_cross_terms(*this, {high, fma(a.high, b.high, -high)}, a, b);
    const Pair x = halves(a.high, precision);
    const Pair y = halves(b.high, precision);
    const Value low = x.high * y.high - high + x.high * y.low + x.low * y.high + x.low * y.low;
    return with_cross_terms(*this, {high, low}, a, b);
}

Value Arithmetic::residual(Value c, Value a, Value b) const {
    if (is_fused) return fma(-a, b, c);
    const Pair exact = product(a, b);
    return c - exact.high - exact.low;
}

Pair Arithmetic::long_mul_add(const Pair& a, const Pair& b, const Pair& c) const {
    if (!is_fused) {
        const Pair term = product(a, b);
        return ordered_sum(c.high, term.high).with_low(term.low).with_low(c.low);
    }
    const Value high = fma(a.high, b.high, c.high);
    const Pair sum = {high, fma(a.high, b.high, c.high - high)};
    return with_cross_terms(*this, sum.with_low(c.low), a, b);
}

Value Arithmetic::adjusted(Value x, Value small) const {
    if (is_fused || is_fast) return mul_add(x, small, x);
    const auto [high, low] = long_mul_add(x, small, x);
    // Near underflow the low word is noise.
    return select(abs(x) > smallest_normal() * two_to(precision), high + low, high);
}

Pair Arithmetic::quotient(const Pair& a, const Pair& b) const {
    const Value high = a.high / b.high;
    Value rest = residual(a.high, high, b.high);
    if (a.low) rest = rest + a.low;
    if (b.low) rest = mul_add(-high, b.low, rest);
    return {high, rest * (1 / b.high)};
}

Pair Arithmetic::root(const Pair& a) const {
    const Value high = sqrt(a.high);
    const Value rest = Pair(residual(a.high, high, high), a.low).rounded();
    return {high, rest / maximum(high + high, smallest_normal())};
}

Pair Arithmetic::long_polynomial(const Pair& x, const Numbers& coefficients,
                                 const Numbers& lows) const {
    size_t term = numbers(lows).size();
    Pair sum = polynomial(x.high, coefficients, term);
    while (term-- > 0)
        sum = long_mul_add(sum, x,
                           {number(numbers(coefficients)[term]), number(numbers(lows)[term])});
    return sum;
}

}  // namespace lanefold::math
