// Bounds polynomials by eliminating one atom at a time, innermost first.
#include <algorithm>

#include "analysis/facts.h"

namespace lanefold::analysis {
namespace {

using ir::Op;
using ir::Value;

constexpr int steps_per_search = 48;
constexpr int steps_per_quick_search = 3;
constexpr int steps_per_condition = 64;

std::optional<bool> negation(std::optional<bool> truth) {
    return truth ? std::optional(!*truth) : std::nullopt;
}

// The positive k for which a == k * b, or 0.
int64_t ratio(const Polynomial& a, const Polynomial& b) {
    const Division division = a.divide(b);
    if (division.remainder.as_constant() != 0) return 0;
    return std::max<int64_t>(division.quotient.as_constant().value_or(0), 0);
}

}  // namespace

// Whether anything ties the atom to other atoms.
bool Facts::is_related(Value atom) const {
    if (!atom.operands().empty()) return true;
    const Knowledge* known = knowledge_of(atom);
    if (!known) return false;
    return known->constraints.size() > 8 ||
           std::any_of(known->constraints.begin(), known->constraints.end(),
                       [](const Polynomial& p) { return p.terms().size() > 1 || p.degree() > 1; });
}

// Searches share a store of steps that each one tops up a little. Code in which proof after proof
// fails uses it up, and from then on costs no more than a quick search each.
Wide Facts::search(const Polynomial& polynomial, Wide goal) {
    const int most = effort_ == Effort::Quick ? steps_per_quick_search : steps_per_search;
    const int granted = std::clamp(steps_saved_, steps_per_quick_search, most);
    int budget = granted;
    const Wide bound = lower_bound(polynomial, goal, budget);
    steps_saved_ =
        std::clamp(steps_saved_ + steps_per_quick_search - (granted - budget), 0, max_steps_saved);
    return bound;
}

// A number that the polynomial is never below. The search ends early on reaching `goal`.
Wide Facts::lower_bound(const Polynomial& polynomial, Wide goal, int& budget) {
    const Interval rough = rough_interval(polynomial);
    Wide best = rough.min;
    if (best >= goal || rough.is_point() || !polynomial.is_valid()) return best;
    if (goal != unbounded && rough.max < goal) return best;
    if (budget <= 0) return best;
    const auto terms = polynomial.terms();
    const bool is_plain = std::none_of(terms.begin(), terms.end(), [&](const Term& term) {
        return term.degree > 1 || is_related(term.atoms[0]);
    });
    if (is_plain) return best;
    --budget;

    const Value atom = leading_atom(polynomial);
    const Polynomial slope = polynomial.coefficient_of(atom);
    const Polynomial rest = polynomial.without(atom);
    const auto fixed_slope = slope.as_constant();
    const bool rises = fixed_slope ? *fixed_slope > 0 : lower_bound(slope, 0, budget) >= 0;
    const bool falls = !rises && (fixed_slope || lower_bound(-slope, 0, budget) >= 0);
    const auto scaled_bound = [&](const Polynomial& reduced, int64_t scale) {
        const Wide scaled_goal = goal == unbounded ? goal : saturating_product(goal - 1, scale) + 1;
        const Wide bound = lower_bound(reduced, scaled_goal, budget);
        return bound == -unbounded ? bound : ceil_quotient(bound, scale);
    };

    // For d > 0, a // d >= r exactly when a >= r * d, and a // d <= r when a < (r + 1) * d.
    if (atom.is(Op::FloorDiv) && !atom[1].is(Op::Literal) && rough_interval(atom[1]).min > 0 &&
        Interval::point(goal).fits(ir::Scalar::I32) &&
        (slope.as_constant() == 1 || slope.as_constant() == -1)) {
        const Polynomial excess = rest - static_cast<int64_t>(goal);
        const Polynomial dividend = exact_form(atom[0]);
        const Polynomial divisor = exact_form(atom[1]);
        const Polynomial cleared =
            rises ? dividend + excess * divisor : (excess + 1) * divisor - dividend - 1;
        if (lower_bound(cleared, 0, budget) >= 0) return goal;
    }

    // The best bounds with the atom at its lowest and at its highest.
    Wide from_below = -unbounded;
    Wide from_above = -unbounded;
    const auto reaches_goal = [&] {
        best = std::max(best, rises   ? from_below
                              : falls ? from_above
                                      : std::min(from_below, from_above));
        return best >= goal;
    };
    // A slope that changes with the atom has no one sign to go by.
    if (!rises && !falls && slope.coefficient_of(atom).as_constant() != 0) return best;
    for (const Polynomial& constraint : constraints_on(atom)) {
        if (constraint.terms().size() == 1 && constraint.degree() == 1) continue;
        const Polynomial weight = constraint.coefficient_of(atom);
        const auto number = weight.as_constant();
        if (!number) {
            if (const int64_t times = ratio(slope, weight)) {
                best = std::max(best, lower_bound(polynomial - constraint * times, goal, budget));
            }
        } else if (constraint.terms().size() > 1 && *number > 0 && !falls) {
            from_below = std::max(from_below,
                                  scaled_bound(polynomial * *number - slope * constraint, *number));
        } else if (constraint.terms().size() > 1 && *number < 0 && !rises) {
            from_above = std::max(
                from_above, scaled_bound(polynomial * -*number + slope * constraint, -*number));
        }
        if (reaches_goal()) return best;
        if (budget <= 0) break;
    }

    const Interval range = rough_interval(atom);
    const auto at = [&](Wide end) {
        if (const auto number = slope.as_constant()) {
            const Wide part = saturating_product(*number, end);
            const Wide rest_goal = goal == unbounded ? goal : goal - part;
            return sum_of_lower_bounds(part, lower_bound(rest, rest_goal, budget));
        }
        if (!Interval::point(end).fits(ir::Scalar::I64)) return -unbounded;
        return lower_bound(rest + slope * static_cast<int64_t>(end), goal, budget);
    };
    if (!falls) from_below = std::max(from_below, at(range.min));
    if (!rises) from_above = std::max(from_above, at(range.max));
    if (reaches_goal()) return best;

    // Its constraints already say all there is about this side of a minimum or maximum.
    if (atom.is(rises ? Op::Max : Op::Min) && (rises || falls)) return best;
    return std::max(best, bound_by_cases(polynomial, atom, goal, budget));
}

Wide Facts::bound_by_cases(const Polynomial& polynomial, Value atom, Wide goal, int& budget) {
    if (budget <= 0 || is_in_brief_proof_) return -unbounded;
    // Cases cost several times what a bound does.
    budget -= 3;
    const std::vector<Case> cases = cases_of(atom);
    if (cases.empty()) return -unbounded;
    const int64_t scale = std::abs(polynomial.coefficient_of(atom).as_constant().value_or(1));
    Wide worst = unbounded;
    for (const Case& one : cases) {
        const Polynomial substituted = polynomial.substitute(atom, one.value);
        Wide best = lower_bound(substituted, goal, budget);
        for (const Polynomial& given : one.given) {
            if (best >= goal) break;
            best = std::max(best, lower_bound(substituted - given * scale, goal, budget));
        }
        worst = std::min(worst, best);
        if (goal != unbounded && worst < goal) return -unbounded;
    }
    return worst;
}

bool Facts::proves_nonnegative(const Polynomial& polynomial) { return search(polynomial, 0) >= 0; }

bool Facts::fits(const Polynomial& polynomial, ir::Type type) {
    const Interval whole = Interval::of(type);
    return rough_interval(polynomial).within(whole) ||
           (search(polynomial, whole.min) >= whole.min &&
            search(-polynomial, -whole.max) >= -whole.max);
}

Interval Facts::interval(const Polynomial& polynomial) {
    return intersection(rough_interval(polynomial),
                        {search(polynomial, unbounded), -search(-polynomial, unbounded)});
}

Interval Facts::interval(Value value) {
    const Interval rough = rough_interval(value);
    if (rough.is_point() || !value.type().is_integer()) return rough;
    return intersection(rough, interval(exact_form(value)));
}

std::optional<bool> Facts::decide(Value condition) {
    int budget = steps_per_condition;
    return decide(condition, budget);
}

std::optional<bool> Facts::decide(Value condition, int& budget) {
    if (condition.is(Op::Literal)) return condition.is_true();
    if (const Knowledge* known = knowledge_of(condition); known && !known->truths.empty()) {
        return known->truths.back();
    }
    if (--budget < 0) return std::nullopt;
    if (condition.is(Op::Not)) return negation(decide(condition[0], budget));
    if (condition.is(Op::And) || condition.is(Op::Or)) {
        const bool decisive = condition.is(Op::Or);
        const auto first = decide(condition[0], budget);
        if (first == decisive) return decisive;
        const auto second = decide(condition[1], budget);
        return second == decisive || first ? second : std::nullopt;
    }
    if (!ir::is_comparison(condition.op())) return std::nullopt;
    if (condition[0].type().is_float()) return compare_floats(condition);
    return condition[0].type().is_integer() ? compare(condition) : std::nullopt;
}

bool Facts::proves(Value condition) {
    const bool is_order = condition.is(Op::Lt) || condition.is(Op::Le);
    const Knowledge* known = knowledge_of(condition);
    if (is_order && condition[0].type().is_integer() && (!known || known->truths.empty())) {
        return compare(condition, false) == true;
    }
    return decide(condition) == true;
}

std::optional<bool> Facts::compare(Value comparison, bool wants_refutation) {
    const Interval rough = rough_interval(comparison[1]) - rough_interval(comparison[0]);
    const Polynomial gap = exact_form(comparison[1]) - exact_form(comparison[0]);
    const auto at_least = [&](Wide bound) {
        return rough.min >= bound || (rough.max >= bound && search(gap, bound) >= bound);
    };
    const auto at_most = [&](Wide bound) {
        return rough.max <= bound || (rough.min <= bound && search(-gap, -bound) >= -bound);
    };
    if (comparison.is(Op::Lt) || comparison.is(Op::Le)) {
        const Wide least = comparison.is(Op::Lt) ? 1 : 0;
        if (at_least(least)) return true;
        if (wants_refutation && at_most(least - 1)) return false;
        return std::nullopt;
    }
    const bool misses_zero = gap.content() > 1 && gap.is_valid() && gap.constant() % gap.content();
    if (misses_zero || at_least(1) || at_most(-1)) return comparison.is(Op::Ne);
    if (at_least(0) && at_most(0)) return comparison.is(Op::Eq);
    return std::nullopt;
}

}  // namespace lanefold::analysis
