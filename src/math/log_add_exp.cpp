// log(exp(x) + exp(y)) = larger + log1p(exp(smaller - larger)).
//
// Where the exponentials add up to nearly 1, these two terms cancel, by up to twice the precision.
// Rare paths then sum the Taylor series of exp(x) + exp(y) - 1, in two words and if need be in
// four.
#include <numbers>

#include "math/coefficients.h"
#include "math/functions.h"

namespace lanefold::math {
namespace {

// A sum of several floats, each of which collects the rounding errors of the one before it.
class Expansion {
public:
    // Null words, and those that `words` does not give, are zero.
    Expansion(Values words, size_t size) : words_(std::move(words)) { words_.resize(size); }

    const Values& words() const { return words_; }

    void add(Value term, size_t level) {
        for (; words_[level] && level + 1 < words_.size(); ++level) {
            const Pair sum = exact_sum(words_[level], term);
            words_[level] = sum.high;
            term = sum.low;
        }
        words_[level] = words_[level] ? words_[level] + term : term;
    }

    friend Expansion operator+(Expansion a, const Expansion& b) {
        for (size_t level = 0; level < b.words_.size(); ++level) a.add(b.words_[level], level);
        return a;
    }

    Expansion times(const Arithmetic& m, const Values& factor) const {
        const size_t size = words_.size();
        Expansion result({}, size);
        for (size_t i = 0; i < size; ++i) {
            for (size_t j = 0; j < factor.size() && i + j < size; ++j) {
                const Pair product = m.product(words_[i], factor[j]);
                result.add(product.high, i + j);
                if (i + j + 1 < size) result.add(product.low, i + j + 1);
            }
        }
        return result;
    }

    Pair total() const {
        Pair sum = words_[0];
        for (size_t level = 1; level < words_.size(); ++level) sum = sum + words_[level];
        return sum.normalized();
    }

private:
    Values words_;
};

Pair unscaled(const Arithmetic& m, const Scaled& x) {
    return {m.scale(x.mantissa.high, x.exponent), m.scale(x.mantissa.low, x.exponent)};
}

// With y = k log(2) + r, exp(x) + exp(y) - 1 = 2^k (1 + the sum of (2^-k x^n + r^n) / n!).
// The sum is kept times n!, which leaves a single division for the end.
Scaled excess_over_one(Arithmetic& m, Value x, Value y, size_t size) {
    const Whole k = m.nearest_product(y, std::numbers::log2e);
    Values log_2;
    for (const double word : m.numbers(constant::ln_2)) log_2.push_back(m.number(word));
    Expansion r = Expansion({log_2.begin() + 1, log_2.end()}, size).times(m, {-k.value});
    r.add(m.mul_add(k.value, -log_2[0], y), 0);

    const Value one = m.number(1);
    const auto pack = [](Value n, const Pair& factorial, std::initializer_list<Expansion> numbers) {
        Values state = {n, factorial.high, factorial.low};
        for (const Expansion& number : numbers)
            state.insert(state.end(), number.words().begin(), number.words().end());
        return state;
    };
    const auto unpack = [&](const Values& state, size_t index) {
        return Expansion({state.begin() + 3 + index * size, state.end()}, size);
    };
    Values x_words(size, m.number(0));
    x_words[0] = m.scale(x, m.nearest(-k.value));
    Expansion sum = r;
    sum.add(x_words[0], 0);
    sum.add(one, 0);

    const Values initial = pack(one, {one, m.number(0)}, {{x_words, size}, r, sum});
    const Values last = m.builder.repeat(initial, [&](const Values& state) {
        const Value n = state[0] + 1;
        const Expansion x_power = unpack(state, 0).times(m, {x});
        const Expansion r_power = unpack(state, 1).times(m, r.words());
        const Expansion longer = unpack(state, 2).times(m, {n}) + x_power + r_power;
        const Values next = pack(n, m.product({state[1], state[2]}, n), {x_power, r_power, longer});
        const Value terms = abs(x_power.words()[0]) + abs(r_power.words()[0]);
        const Value has_settled = terms < abs(longer.total().high) * two_to(-m.precision - 2);
        m.builder.exit_if(has_settled | (n > m.precision + 4), next);
        return next;
    });
    return {m.quotient(unpack(last, 2).total(), {last[1], last[2]}).normalized(), k};
}

Value near_zero(Arithmetic& m, Value larger, Value smaller) {
    const Scaled rough = excess_over_one(m, larger, smaller, 2);
    const auto [high, low] = rough.mantissa;
    const Values words = m.unless(
        "deep cancellation", abs(high) > two_to(8 - m.precision), {high, low}, [&]() -> Values {
            const Pair fine = excess_over_one(m, larger, smaller, 4).mantissa;
            return {fine.high, fine.low};
        });
    return copysign(pair_log1p(m, unscaled(m, {{words[0], words[1]}, rough.exponent})).rounded(),
                    words[0]);
}

}  // namespace

Value log_add_exp(Arithmetic& m, Value x, Value y) {
    const Value larger = maximum(x, y);
    const Value smaller = minimum(y, x);
    const Pair gain =
        pair_log1p(m, unscaled(m, long_exp(m, exact_sum(smaller, -larger)))).normalized();
    const Value sum = (gain + larger).rounded();
    const Value result = select(is_nan(y), y, select(is_finite(larger), sum, larger));
    const Value cancels = abs(result) * (m.is_fast ? 8 : 2) < gain.high;
    return m.unless("cancellation", ~cancels, {result},
                    [&]() -> Values { return {near_zero(m, larger, smaller)}; })[0];
}

}  // namespace lanefold::math
