// One form for integer sums, and for comparisons between them.
//
// Ring laws survive wrapping, so a sum may always be rearranged. Order does not, so a comparison
// is only rearranged through exact forms, and only into sides that cannot wrap.
#include <algorithm>

#include "ir/operations.h"
#include "simplify/rewriter.h"

namespace lanefold::simplify {
namespace {

using analysis::Facts;
using analysis::Interval;
using analysis::Polynomial;
using analysis::Term;
using ir::Op;
using ir::Value;

size_t operation_count(const Polynomial& sum) {
    size_t operations = sum.constant() != 0;
    for (const Term& term : sum.terms()) {
        operations += term.degree + (std::abs(term.coefficient) != 1);
    }
    return operations == 0 ? 0 : operations - 1;
}

// An Index must not overflow even in passing, so a product is only spread if each part fits.
bool spreads_safely(Value value, const Polynomial& sum, Facts& facts) {
    if (value.type().scalar != ir::Scalar::Index || sum.terms().size() < 2) return true;
    return std::all_of(sum.terms().begin(), sum.terms().end(), [&](const Term& term) {
        return facts.fits(Polynomial(term), value.type());
    });
}

Value canonical_sum(Value value, Rewriter& rewriter) {
    Polynomial sum = Polynomial::of(value, Polynomial::Expand::Linear);
    if (rewriter.has(value, HasData)) {
        const bool is_nested = std::any_of(value.operands().begin(), value.operands().end(),
                                           [](Value v) { return !v.operands().empty(); });
        if (value.is(Op::Shl) || operation_count(sum) > (is_nested ? 1 : 0)) return {};
    }
    const auto hides_a_sum = [](const Term& term) {
        const auto factors = term.factors();
        return std::any_of(factors.begin(), factors.end(), [](Value v) { return v.is(Op::Mul); });
    };
    if (sum.terms().size() > 1 &&
        std::any_of(sum.terms().begin(), sum.terms().end(), hides_a_sum)) {
        const Polynomial expanded = Polynomial::of(value);
        if (expanded.terms().size() < sum.terms().size() && !expanded.as_atom().is(value)) {
            sum = expanded;
        }
    }
    if (!spreads_safely(value, sum, rewriter.facts())) return {};
    return sum.to_value(value.context(), value.type());
}

size_t count_divisions(const Polynomial& sum) {
    const ir::Values atoms = sum.atoms();
    return std::count_if(atoms.begin(), atoms.end(),
                         [](Value atom) { return atom.is(Op::FloorDiv) || atom.is(Op::Mod); });
}

Value rejoin_digits(Value value, Rewriter& rewriter) {
    if (!rewriter.has(value, HasDecision)) return {};
    const Polynomial sum = Polynomial::of(value);
    const size_t divisions = count_divisions(sum);
    if (divisions < 2) return {};
    Facts& facts = rewriter.facts();
    const ir::Values atoms = sum.atoms();
    for (const Value low : atoms) {
        if (!low.is(Op::Mod) || !facts.proves(0 < low[1])) continue;
        const Value quotient = rewriter(floordiv(low[0], low[1]));
        const Polynomial base = Polynomial::of(low[1]);
        const auto finish = [&](const Polynomial& digit) {
            const Polynomial joined = sum.substitute(low, digit);
            const bool is_simpler = joined.is_valid() && count_divisions(joined) < divisions &&
                                    joined.terms().size() <= sum.terms().size() + 2;
            return is_simpler && spreads_safely(value, joined, facts)
                       ? joined.to_value(value.context(), value.type())
                       : Value();
        };
        // x % d is x - d * (x // d),
        const Polynomial whole = Polynomial::of(low[0]) - base * Polynomial::of(quotient);
        if (const Value joined = finish(whole)) return joined;
        // and also x % (d * e) - d * (x // d % e).
        for (const Value high : atoms) {
            if (!high.is(Op::Mod) || !high[0].is(quotient) || !facts.proves(0 < high[1]) ||
                !facts.fits(facts.exact_form(low[1]) * facts.exact_form(high[1]), value.type())) {
                continue;
            }
            const Polynomial both = Polynomial::atom(mod(low[0], low[1] * high[1]));
            if (const Value joined = finish(both - base * Polynomial::atom(high))) return joined;
        }
    }
    return {};
}

// A sum split by the signs of its terms: positive - negative + constant.
struct Sides {
    Polynomial positive;
    Polynomial negative;

    explicit Sides(const Polynomial& sum) {
        for (const Term& term : sum.terms()) {
            if (term.coefficient > 0) {
                positive = positive + Polynomial(term);
            } else {
                negative = negative - Polynomial(term);
            }
        }
    }
};

// With natural atoms, 2i + 5j >= 1 says only that one of them is not 0.
Polynomial without_weights(const Polynomial& gap, Facts& facts) {
    const bool is_negated = gap.constant() == 0;
    const Polynomial claim = is_negated ? -gap - 1 : gap;
    if (claim.constant() != -1) return gap;
    Polynomial plain = -1;
    for (Term term : claim.terms()) {
        if (term.coefficient < 0) return gap;
        term.coefficient = 1;
        if (facts.rough_interval(Polynomial(term)).min < 0) return gap;
        plain = plain + Polynomial(term);
    }
    return is_negated ? -plain - 1 : plain;
}

// In 4x + j >= 12 with j < 4, the low digit j cannot change the outcome.
Polynomial without_low_digits(const Polynomial& gap, Facts& facts) {
    for (const Term& term : gap.terms()) {
        const int64_t base = std::abs(term.coefficient);
        if (base == 1) continue;
        const auto [high, low] = gap.divide(base);
        const Interval range = facts.rough_interval(low);
        const analysis::Wide carry = analysis::floor_quotient(range.min, base);
        if (carry == analysis::floor_quotient(range.max, base) &&
            Interval::point(carry).fits(ir::Scalar::I64)) {
            return high + static_cast<int64_t>(carry);
        }
    }
    return gap;
}

Value compare_sides(Op op, const Polynomial& left, const Polynomial& right, Value like,
                    Facts& facts) {
    const ir::Type type = like[0].type();
    if (!facts.fits(left, type) || !facts.fits(right, type)) return {};
    // How each side is spelled is for `canonical-sum` to say.
    if (like.is(op) && facts.exact_form(like[0]) == left && facts.exact_form(like[1]) == right)
        return {};
    const Value a = left.to_value(like.context(), type);
    const Value b = right.to_value(like.context(), type);
    // Facts must be able to read the new sides as well as the old ones.
    if (!(facts.exact_form(a) == left) || !(facts.exact_form(b) == right)) return {};
    return ir::binary(op, a, b);
}

Value canonical_comparison(Value value, Rewriter& rewriter) {
    if (rewriter.has(value, HasData)) return {};
    Facts& facts = rewriter.facts();
    Polynomial gap = facts.exact_form(value[1]) - facts.exact_form(value[0]) - value.is(Op::Lt);
    if (!gap.is_valid() || gap.terms().empty()) return {};

    if (value.is(Op::Eq) || value.is(Op::Ne)) {
        if (gap.constant() % gap.content() != 0) return {};
        gap = gap.scaled_down(gap.content());
        if (gap.terms().back().coefficient < 0) gap = -gap;
        const Sides sides(gap);
        return compare_sides(value.op(), sides.positive, sides.negative - gap.constant(), value,
                             facts);
    }

    // From here the comparison is gap >= 0.
    gap = without_weights(without_low_digits(gap, facts), facts);
    if (!gap.is_valid()) return {};
    const auto [positive, negative] = Sides(gap);
    const Polynomial constant = gap.constant();
    if (negative.terms().empty()) return compare_sides(Op::Le, -constant, positive, value, facts);
    if (!positive.terms().empty() && gap.constant() == 0) {
        return compare_sides(Op::Le, negative, positive, value, facts);
    }
    return compare_sides(Op::Lt, negative, positive + constant + 1, value, facts);
}

Value select_of_compared(Value value, Rewriter& rewriter) {
    if (!value[0].is(Op::Lt) && !value[0].is(Op::Le)) return {};
    Facts& facts = rewriter.facts();
    const std::vector<Polynomial> gap = facts.constraints_from(value[0], true);
    if (gap.empty()) return {};
    const Polynomial lead = facts.exact_form(value[1]) - facts.exact_form(value[2]);
    // Where the arms are equal it does not matter which is chosen.
    const auto follows_gap = [&](const Polynomial& difference) {
        const auto offset = (difference - gap[0]).as_constant();
        return offset == 0 || offset == 1;
    };
    if (follows_gap(lead)) return maximum(value[2], value[1]);
    return follows_gap(-lead) ? minimum(value[2], value[1]) : Value();
}

}  // namespace

Rules sum_rules() {
    return {
        {"canonical-sum",
         Integers,
         {Op::Add, Op::Sub, Op::Mul, Op::Neg, Op::Shl},
         canonical_sum,
         "3 + y + 2 * (x + 1) + x -> x * 3 + y + 5"},
        {"rejoin-digits", Integers, {Op::Add, Op::Sub}, rejoin_digits, "8 * (x // 8) + x % 8 -> x"},
        {"canonical-comparison",
         Integers,
         {Op::Lt, Op::Le, Op::Eq, Op::Ne},
         canonical_comparison,
         "3 * x + 3 < 13 -> x < 4"},
        {"select-of-compared",
         Integers,
         {Op::Select},
         select_of_compared,
         "x < n - 1 ? x + 1 : n -> min(n, x + 1)"},
    };
}

}  // namespace lanefold::simplify
