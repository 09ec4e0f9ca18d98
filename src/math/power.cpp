// Powers and roots.
#include <bit>
#include <cmath>

#include "math/coefficients.h"
#include "math/functions.h"

namespace lanefold::math {
namespace {

// Up to here constant whole powers are multiplied out in line.
constexpr int longest_chain = 32;
constexpr int most_halves = 7;  // x^3.5

// base^count for a positive count, by squaring.
template <class Number, class Multiply>
Number chain(const Number& base, uint64_t count, const Multiply& multiply) {
    Number power = base;
    for (int bit = static_cast<int>(std::bit_width(count)) - 2; bit >= 0; --bit) {
        power = multiply(power, power);
        if ((count >> bit) & 1) power = multiply(power, base);
    }
    return power;
}

Value plain_chain(Value base, uint64_t count) {
    return chain(base, count, [](Value a, Value b) { return a * b; });
}

// |x|^y where x is finite and not zero, and NaN elsewhere.
Value magnitude(Arithmetic& m, Value x, const Pair& y) {
    // Past this limit the power is 0, 1 or infinity, and the product below could overflow.
    const double limit = two_to(m.precision + 12);
    const Pair limited = {clamp(y.high, -limit, limit), y.low};
    return pair_exp(m, m.product(limited, long_log(m, m.factor(abs(x))))).rounded(m);
}

// x^y from its magnitude, which may be NaN wherever x or y is special.
Value with_special_cases(const Arithmetic& m, Value x, Value y, Value magnitude, Value y_is_odd) {
    const Value a = abs(x);
    const Value extreme = select((a < 1) ^ (y < 0), m.number(0), infinity);
    Value result = select(is_nan(magnitude), extreme, magnitude);
    result = select(is_nan(x) | is_nan(y), x + y, result);
    result = select(eq(a, 1) | eq(y, 0), 1, result);
    result = select(y_is_odd, copysign(result, x), result);
    return select((x < 0) & (a < infinity) & ne(rint(y), y), not_a_number, result);
}

Value literal_power(const Arithmetic& m, Value x, int n) {
    if (n == 0) return m.number(1);
    if (n == -1) return 1 / x;
    if (n > 0 && n <= (m.is_fast ? 4 : 2)) return plain_chain(x, n);
    if (n == 3 && m.is_fused) {
        const Pair square = m.product(x, x);
        // Once the cube overflows, so may the correction, and with the other sign.
        const Value is_in_range = square.high < two_to(2 * m.max_exponent / 3 + 4);
        return fma(square.high, x, select(is_in_range, square.low, 1) * x);
    }
    // Moving x towards 1 keeps the low words clear of underflow wherever the result is in range.
    const int count = std::abs(n);
    const int shift = (2 * m.precision + 4 + count - 1) / count;
    const auto towards_one = [&](int bits) {
        return select(abs(x) < 1, m.number(two_to(bits)), two_to(-bits));
    };
    Pair power = chain(Pair(x * towards_one(shift)), count,
                       [&](const Pair& a, const Pair& b) { return m.product(a, b); });
    if (n < 0) power = m.quotient(m.number(1), power);
    // The low word is NaN beside an infinity, and would lose the sign of a zero.
    return select(abs(power.rounded()) > 0, power.rounded(), power.high) * towards_one(-shift * n);
}

// x^(halves / 2) for an odd count, where no step comes near overflow or underflow.
Value half_power(const Arithmetic& m, Value x, int halves) {
    const auto multiply = [&](const Pair& a, const Pair& b) { return m.product(a, b); };
    if (halves > 0) return m.product(chain(Pair(x), halves / 2, multiply), m.root(x)).rounded();
    // One step of Newton's gives the inverse root its second word.
    const Value estimate = 1 / sqrt(x);
    const Pair root = m.product(x, estimate);
    const Value miss = m.mul_add(-root.low, estimate, m.residual(m.number(1), root.high, estimate));
    return chain(Pair(estimate, 0.5 * estimate * miss), -halves, multiply).rounded();
}

// base^count for a whole count that is not negative.
Pair running_chain(Arithmetic& m, Value base, Value count) {
    const Value zero = m.number(0);
    const Values power =
        m.builder.repeat({count, m.number(1), zero, base, zero}, [&](const Values& state) {
            const Value half = floor(0.5 * state[0]);
            const Pair before = {state[1], state[2]};
            const Pair square = {state[3], state[4]};
            const Pair after = select(half + half < state[0], m.product(before, square), before);
            m.builder.exit_if(eq(half, 0), {half, after.high, after.low, square.high, square.low});
            const Pair next = m.product(square, square);
            return Values{half, after.high, after.low, next.high, next.low};
        });
    return {power[1], power[2]};
}

// Exact for every integer whose power of a float other than 1 can be in range.
Pair as_pair(const Arithmetic& m, Value n) {
    if (n.type().bits() < m.precision) return cast(m.type, n);
    const Value low = n & 0xfff;
    return exact_sum(cast(m.type, n - low), cast(m.type, low));
}

Value any_power(Arithmetic& m, Value x, Value y) {
    const Value power =
        m.is_fast ? expand(m, ir::Function::Exp2, y * expand(m, ir::Function::Log2, abs(x)))
                  : magnitude(m, x, y);
    return m.unless("pow", (x > 0) & eq(power, power), {power}, [&]() -> Values {
        const Value is_odd = eq(rint(y), y) & ne(2 * rint(0.5 * y), y);
        return {with_special_cases(m, x, y, power, is_odd)};
    })[0];
}

}  // namespace

Value pow(Arithmetic& m, Value x, Value y) {
    const double known = y.as_float().value_or(not_a_number);
    if (std::abs(known) <= longest_chain && known == std::trunc(known))
        return literal_power(m, x, static_cast<int>(known));
    if (known == 0.5) return select(eq(x, -infinity), infinity, abs(sqrt(x)));
    if (std::abs(2 * known) <= most_halves && 2 * known == std::trunc(2 * known)) {
        const int halves = static_cast<int>(2 * known);
        const int reach = 2 * (m.max_exponent - 2 * m.precision) / std::max(std::abs(halves), 2);
        const Value is_usual = (x > two_to(-reach)) & (x < two_to(reach));
        return m.unless("half power", is_usual, {half_power(m, x, halves)},
                        [&]() -> Values { return {any_power(m, x, y)}; })[0];
    }
    return any_power(m, x, y);
}

Value whole_power(Arithmetic& m, Value x, Value n) {
    const Pair y = as_pair(m, n);
    if ((abs(y.high) <= longest_chain).is_true())
        return literal_power(m, x, static_cast<int>(*y.high.as_float()));
    // A mantissa raised this far is still mid-range.
    const Value is_short = abs(y.high) <= m.max_exponent;
    const Value is_odd = ne(n & 1, 0);
    const auto by_logarithm = [&]() -> Values {
        return {with_special_cases(m, x, y.high, magnitude(m, x, y), is_odd)};
    };
    if (is_short.is_false()) return by_logarithm()[0];

    const Value a = abs(x);
    const auto [mantissa, exponent] = m.factor_normal(a);
    const Pair power = running_chain(m, mantissa, select(is_short, abs(y.high), 0));
    const Value unscaled =
        m.unless("inverse power", y.high >= 0, {power.rounded()}, [&]() -> Values {
            return {select(y.high < 0, m.quotient(m.number(1), power).rounded(), power.rounded())};
        })[0];
    const int reach = 2 * (m.max_exponent - 1);
    const Value size = m.scale(unscaled, m.nearest(clamp(exponent * y.high, -reach, reach)));
    const Value is_usual = is_short & (a >= m.smallest_normal()) & (a < infinity);
    return m.unless("whole power", is_usual, {select(is_odd, copysign(size, x), size)},
                    by_logarithm)[0];
}

Value integer_power(ir::Builder& builder, Value x, Value n) {
    const Value one = builder.context().integer(x.type(), 1);
    // Only 1 and -1 survive a negative exponent, and for them its parity is all that counts.
    const Value is_negative = n.type().is_signed() ? n < 0 : builder.context().boolean(false);
    const Value count = select(is_negative, n & 1, n);
    Value power = one;
    if (!count.is(ir::Op::Literal)) {
        power = builder.repeat({count, one, x}, [&](const Values& state) -> Values {
            const Value after = select(ne(state[0] & 1, 0), state[1] * state[2], state[1]);
            builder.exit_if(state[0] <= 1, {state[0], after, state[2]});
            return {state[0] >> 1, after, state[2] * state[2]};
        })[1];
    } else if (count.payload() != 0) {
        power = plain_chain(x, count.payload());
    }
    return select(is_negative & ne(abs(x), 1), 0, power);
}

// With x = 2^(3k + j) mantissa, an estimate of half the precision takes one step of Newton's.
Value cbrt(Arithmetic& m, Value x) {
    const auto [mantissa, exponent] = m.factor(abs(x));
    const Whole k = m.nearest_product(exponent, 1.0 / 3);
    const Value j = m.mul_add(k.value, -3, exponent);  // -1, 0 or 1
    const auto by_j = [&](double ratio) {
        return m.mul_add(m.mul_add(j, (ratio + 1 / ratio) / 2 - 1, (ratio - 1 / ratio) / 2), j, 1);
    };
    constexpr double cube_root_of_2 = 1.2599210498948732;
    const Value y = m.polynomial(mantissa - 1, series::cbrt) * by_j(cube_root_of_2);
    const Pair square = m.product(y, y);
    const Value miss = m.mul_add(-square.low, y, m.residual(mantissa * by_j(2), square.high, y));
    const Value root = (y + miss / (3 * square.high)) * m.power_of_two(k);
    return select(is_finite(exponent), copysign(root, x), x);
}

Value hypot(Arithmetic& m, Value x, Value y) {
    const Value larger = maximum(abs(x), abs(y));
    const Value smaller = minimum(abs(y), abs(x));  // each keeps the NaN of a different operand
    const Value unit = m.leading_power(clamp(larger, m.smallest_normal(), 1 / m.smallest_normal()));
    const Bits one = m.bits(m.number(1));
    const Value inverse = (one + one - m.bits(unit)).as_float();
    const Value a = larger * inverse;
    const Value b = smaller * inverse;
    Value length = sqrt(m.mul_add(a, a, b * b));
    if (!m.is_fast) {
        const Pair aa = m.product(a, a);
        const Pair bb = m.product(b, b);
        length = m.root(ordered_sum(aa.high, bb.high).with_low(aa.low + bb.low)).rounded();
    }
    return select(eq(abs(x), infinity) | eq(abs(y), infinity), infinity, length * unit);
}

}  // namespace lanefold::math
