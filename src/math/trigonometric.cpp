// sin, cos and tan: |x| = k pi/2 + r, with |r| <= pi/4.
#include <numbers>

#include "ir/evaluate.h"
#include "math/coefficients.h"
#include "math/functions.h"

namespace lanefold::math {
namespace {

struct Angle {
    Bits quadrant;  // k, in the two lowest bits
    Pair r;
};

Value table_of(const Arithmetic& m, const Numbers& list) {
    const ir::Type type = m.type;
    std::string bytes;
    for (const double number : m.numbers(list)) {
        const uint64_t bits = ir::encode_float(m.type, number);
        bytes.append(reinterpret_cast<const char*>(&bits), type.bytes());
    }
    ir::Context& context = m.builder.context();
    const Value extent = context.i64(static_cast<int64_t>(m.numbers(list).size()));
    return row_major_array(m.type, context.table(std::move(bytes)), {&extent, 1});
}

// Payne and Hanek's reduction, in floats: a times 2/pi, digit by digit, modulo 4. The digits whose
// products are multiples of 4 are skipped, and five more leave 2^(3 - 3 precision) of the sum out.
// Whole quadrants leave the sum at each step, so it stays exact while it cancels.
Values reduce_huge(Arithmetic& m, Value a) {
    ir::Context& context = m.builder.context();
    const Value exponent = m.factor_normal(a).exponent;
    const Value skipped = maximum(floor((exponent - (m.precision + 1.5)) * (1.0 / m.precision)), 0);
    const Value first = cast(ir::Scalar::I64, cast(ir::Scalar::I32, skipped));
    const Value weighted = a * m.power_of_two(m.nearest((skipped + 1) * -m.precision));
    const Value digits = table_of(m, constant::two_over_pi_digits);

    const Value zero = m.number(0);
    const auto add_digit = [&](Value index, const Values& state) -> Values {
        Value quadrant = state[1];
        Pair fraction = {state[2], state[3]};
        const Pair product = m.product(state[0], m.builder.load(digits, {first + index}));
        for (Value part : {product.high, product.low}) {
            const Pair sum = fraction + m.mul_add(rint(0.25 * part), -4, part);
            quadrant = quadrant + rint(sum.high);
            fraction = exact_sum(sum.high - rint(sum.high), sum.low);
        }
        return {state[0] * two_to(-m.precision), quadrant, fraction.high, fraction.low};
    };
    const Values sum =
        m.builder.loop(context.i64(0), context.i64(5), {weighted, zero, zero, zero}, add_digit);
    const Pair r = m.product({sum[2], sum[3]}, m.pair(constant::half_pi)).normalized();
    return {m.nearest(sum[1]).shifted, r.high, r.low};
}

// Cody and Waite's reduction, with pi/2 in three words. Subtracting the first is exact.
Angle reduce(Arithmetic& m, Value x) {
    const Value a = abs(x);
    const auto half_pi = m.numbers(constant::half_pi);
    const Whole k = m.nearest_product(a, 2 / std::numbers::pi);
    const Value rough = m.residual(a, k.value, m.number(half_pi[0]));
    Values usual = {k.shifted};
    if (m.is_fast && m.is_fused) {
        usual.push_back(fma(k.value, -half_pi[2], fma(k.value, -half_pi[1], rough)));
    } else {
        const Pair second = m.product(k.value, m.number(-half_pi[1]));
        const Pair r =
            ordered_sum(rough, second.high).with_low(m.mul_add(k.value, -half_pi[2], second.low));
        usual.insert(usual.end(), {r.high, r.low});
    }
    const Value is_moderate = a < two_to(2 * m.precision / 3 - 2);
    const Values parts = m.unless("angle", is_moderate, usual, [&] {
        Values huge = reduce_huge(m, a);
        huge.resize(usual.size());
        return huge;
    });
    return {m.bits(parts[0]) - m.pattern(2 * m.max_exponent),
            {parts[1], parts.size() > 2 ? parts[2] : Value()}};
}

// Neither low word is small: each holds all that follows the leading terms.
struct SineAndCosine {
    Pair sine;
    Pair cosine;
};

SineAndCosine near_zero(const Arithmetic& m, const Pair& angle, bool for_quotient) {
    const auto [r, rest] = angle;
    const Value z = r * r;
    const Value odd = m.polynomial(z, series::sin);
    const Value even = m.polynomial(z, series::cos);
    if (m.is_fast) {
        const Value whole = angle.rounded();
        return {m.mul_add(r * z, odd, whole), m.mul_add(z, m.mul_add(z, even, -0.5), 1)};
    }
    const Pair parabola = m.long_mul_add(-0.5 * r, r, m.number(1));
    const Pair cosine = {parabola.high, m.mul_add(z * z, even, m.mul_add(-r, rest, parabola.low))};
    const Value nudge = rest * parabola.high;
    // A quotient adds the errors of both, so it cannot afford the rounding of the cubic term.
    if (for_quotient)
        return {m.long_mul_add(m.product(m.product(r, r), r), odd, {r, nudge}), cosine};
    return {{r, m.mul_add(r * z, odd, nudge)}, cosine};
}

Bits bit_as_sign(const Arithmetic& m, Bits bits, int bit) {
    return bits << (ir::Type(m.type).bits() - 1 - bit);
}

Value sine_of(const Arithmetic& m, const Angle& angle) {
    const auto [sine, cosine] = near_zero(m, angle.r, false);
    const Value is_odd = bit_as_sign(m, angle.quadrant, 0).top_bit();
    return m.times_sign_of(select(is_odd, cosine.rounded(), sine.rounded()),
                           bit_as_sign(m, angle.quadrant, 1).as_float());
}

}  // namespace

Value sin(Arithmetic& m, Value x) { return m.times_sign_of(sine_of(m, reduce(m, x)), x); }

Value cos(Arithmetic& m, Value x) {
    const Angle angle = reduce(m, x);
    return sine_of(m, {angle.quadrant + m.pattern(1), angle.r});
}

// In an odd quadrant, tan(x) = -cos(r) / sin(r).
Value tan(Arithmetic& m, Value x) {
    const Angle angle = reduce(m, x);
    const auto [sine, cosine] = near_zero(m, angle.r, true);
    const Bits parity = bit_as_sign(m, angle.quadrant, 0);
    const Pair above = select(parity.top_bit(), cosine, sine).normalized();
    const Pair below = select(parity.top_bit(), sine, cosine).normalized();
    const Pair ratio = m.quotient(above, below);
    return m.times_sign_of(m.is_fast ? ratio.high : ratio.rounded(),
                           (parity ^ m.bits(x)).as_float());
}

}  // namespace lanefold::math
