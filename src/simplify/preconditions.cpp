#include "simplify/preconditions.h"

#include <algorithm>
#include <bit>

#include "ir/operations.h"

namespace lanefold::simplify {
namespace {

using analysis::Facts;
using analysis::Interval;
using analysis::Polynomial;
using analysis::Term;
using analysis::Wide;
using ir::Op;
using ir::Scalar;
using ir::Value;

constexpr int steps_per_condition = 96;
constexpr int max_depth = 12;
// An extent already promises this much, so extents need no test of their own in a linear sum.
constexpr int ample_bits = std::bit_width(static_cast<uint64_t>(ir::max_extent)) - 1;
// A tighter limit would be broken by ordinary inputs.
constexpr int fewest_bits = 14;

// The range of these is the program's own choice, and not just that of a type.
bool has_deliberate_range(Value atom) {
    return atom.is(Op::And) || atom.is(Op::Mod) || atom.is(Op::Min) || atom.is(Op::Max) ||
           atom.is(Op::Select);
}

// A flag, or a comparison of floats.
bool is_up_to_the_caller(Value condition, int depth = max_depth) {
    if (ir::is_comparison(condition.op())) return condition[0].type().is_float();
    if (!condition.is(Op::Not) && !condition.is(Op::And) && !condition.is(Op::Or))
        return condition.is(Op::Variable);
    return depth > 0 && std::ranges::any_of(condition.operands(), [&](Value clause) {
               return is_up_to_the_caller(clause, depth / 2);
           });
}

}  // namespace

Value Preconditions::implying(Value condition, bool holds) {
    context_ = &condition.context();
    budget_ = steps_per_condition;
    return implying(condition, holds, 0);
}

Value Preconditions::implying(Value condition, bool holds, int depth) {
    if (!varies_(condition)) return holds ? condition : ~condition;
    if (depth > max_depth || --budget_ < 0) return context_->boolean(false);
    if (condition.is(Op::Not)) return implying(condition[0], !holds, depth + 1);
    if (condition.is(Op::And) || condition.is(Op::Or)) {
        const Value first = implying(condition[0], holds, depth + 1);
        const Value second = implying(condition[1], holds, depth + 1);
        if (condition.is(Op::And) == holds) return first & second;
        // That an exponent is whole, or a flag is off, would settle the check. But ordinary calls
        // would fail such a test, and run the slow copy of the nest.
        const bool is_a_gamble = (first.is_false() && is_up_to_the_caller(second)) ||
                                 (second.is_false() && is_up_to_the_caller(first));
        return is_a_gamble ? context_->boolean(false) : first | second;
    }
    if (!ir::is_comparison(condition.op()) || !condition[0].type().is_integer()) {
        return context_->boolean(false);
    }
    if (condition.is(holds ? Op::Ne : Op::Eq)) {
        const Polynomial gap = facts_.exact_form(condition[1]) - facts_.exact_form(condition[0]);
        const Value above = nonnegative(gap - 1);
        return above | nonnegative(-gap - 1);
    }
    Value all = context_->boolean(true);
    for (const Polynomial& gap : facts_.constraints_from(condition, holds)) {
        all = all & nonnegative(gap);
    }
    return all;
}

Value Preconditions::nonnegative(const Polynomial& polynomial) {
    if (!polynomial.is_valid() || --budget_ < 0) return context_->boolean(false);
    Polynomial varying;
    for (const Value atom : polynomial.atoms()) {
        if (varies_(atom)) varying = varying + Polynomial::atom(atom);
    }
    if (varying.terms().empty()) return test_of(polynomial);
    if (facts_.rough_interval(polynomial).min >= 0) return context_->boolean(true);

    const Value atom = facts_.leading_atom(varying);
    if (atom.operands().empty() && !indices_.contains(atom)) return context_->boolean(false);
    const Polynomial slope = polynomial.coefficient_of(atom);
    const bool rises = facts_.proves_nonnegative(slope);
    const bool falls = !rises && facts_.proves_nonnegative(-slope);
    // A slope that changes with the atom has no one sign to go by.
    if (!rises && !falls && slope.coefficient_of(atom).as_constant() != 0) {
        return context_->boolean(false);
    }

    // For d > 0, a // d >= r exactly when a >= r * d, and a // d <= r when a < (r + 1) * d.
    if (atom.is(Op::FloorDiv) && facts_.rough_interval(atom[1]).min > 0 &&
        (slope.as_constant() == 1 || slope.as_constant() == -1)) {
        const Polynomial rest = polynomial.without(atom);
        const Polynomial dividend = facts_.exact_form(atom[0]);
        const Polynomial divisor = facts_.exact_form(atom[1]);
        return nonnegative(rises ? dividend + rest * divisor : (rest + 1) * divisor - dividend - 1);
    }

    Value at_ends = context_->boolean(true);
    if (!falls) at_ends = at_extreme(polynomial, atom, true);
    if (!rises && !at_ends.is_false()) at_ends = at_ends & at_extreme(polynomial, atom, false);
    if (at_ends.is_true() || (atom.is(rises ? Op::Max : Op::Min) && (rises || falls)))
        return at_ends;
    return at_ends | by_cases(polynomial, atom);
}

// Any one bound on that side of the atom will do, so the alternatives are joined with Or.
Value Preconditions::at_extreme(const Polynomial& polynomial, Value atom, bool lowest) {
    const Polynomial slope = polynomial.coefficient_of(atom);
    std::vector<Polynomial> alternatives;
    const auto offer = [&](const Polynomial& candidate) {
        const auto is_weaker = [&](const Polynomial& a, const Polynomial& b) {
            return facts_.rough_interval(a - b).min >= 0;
        };
        const auto covers = [&](const Polynomial& other) { return is_weaker(other, candidate); };
        if (std::any_of(alternatives.begin(), alternatives.end(), covers)) return;
        std::erase_if(alternatives,
                      [&](const Polynomial& other) { return is_weaker(candidate, other); });
        alternatives.push_back(candidate);
    };
    for (const Polynomial& constraint : facts_.constraints_on(atom)) {
        const auto weight = constraint.coefficient_of(atom).as_constant();
        if (!weight || *weight == 0 || (*weight > 0) != lowest) continue;
        // Among integers, k * p > -k is enough for p >= 0.
        const int64_t scale = std::abs(*weight);
        offer(polynomial * scale - slope * constraint * (lowest ? 1 : -1) + (scale - 1));
    }
    const Interval range = facts_.rough_interval(atom);
    const Wide end = lowest ? range.min : range.max;
    if (Interval::point(end).fits(Scalar::I32) && (end == 0 || has_deliberate_range(atom))) {
        offer(polynomial.without(atom) + slope * static_cast<int64_t>(end));
    }

    Value any = context_->boolean(false);
    for (const Polynomial& alternative : alternatives) {
        if (!any.is_true()) any = any | nonnegative(alternative);
    }
    return any;
}

Value Preconditions::by_cases(const Polynomial& polynomial, Value atom) {
    const std::vector<Facts::Case> cases = facts_.cases_of(atom);
    const int64_t scale = std::abs(polynomial.coefficient_of(atom).as_constant().value_or(1));
    Value all = context_->boolean(!cases.empty());
    for (const Facts::Case& one : cases) {
        if (all.is_false()) break;
        const Polynomial substituted = polynomial.substitute(atom, one.value);
        Value any = nonnegative(substituted);
        for (const Polynomial& given : one.given) {
            if (!any.is_true()) any = any | nonnegative(substituted - given * scale);
        }
        all = all & any;
    }
    return all;
}

// The test itself must not wrap. It only matters where the facts in scope hold, so they may help.
Value Preconditions::test_of(const Polynomial& invariant) {
    if (facts_.proves_nonnegative(invariant)) return context_->boolean(true);
    if (facts_.proves_nonnegative(-invariant - 1)) return context_->boolean(false);
    Value limits = context_->boolean(true);
    const Facts::Scope scope(facts_);
    if (!facts_.fits(invariant, Scalar::I64)) {
        SizeLimits sizes(facts_, varies_);
        sizes.limit(invariant);
        limits = sizes.condition(*context_);
        facts_.assume(limits);
        if (!facts_.fits(invariant, Scalar::I64)) return context_->boolean(false);
    }
    return limits & (0 <= invariant.to_value(*context_));
}

void SizeLimits::add_loop(const ir::Statement& loop) {
    bounds_[loop.index()] = {loop.begin(), loop.end()};
}

void SizeLimits::limit(Value value, int bits, int depth) {
    if (!value.type().is_integer() || value.type().is_vector() || depth > max_depth) return;
    const Polynomial sum = Polynomial::of(value);
    // One limit on n * m * k is far looser than three on its factors.
    if (sum.degree() > 2 && !varies_(value))
        return limit_atom(value, std::min(bits, ample_bits), depth);
    limit(sum, bits, depth);
}

void SizeLimits::limit(const Polynomial& sum, int bits, int depth) {
    for (const Term& term : sum.terms()) {
        const int spent = std::bit_width(static_cast<uint64_t>(std::abs(term.coefficient) - 1));
        const int share = std::min((bits - spent) / static_cast<int>(term.degree), ample_bits);
        if (share < fewest_bits) continue;
        for (const Value atom : term.factors()) limit_atom(atom, share, depth);
    }
}

void SizeLimits::limit_atom(Value atom, int bits, int depth) {
    const auto [known, is_new] = bits_.try_emplace(atom, bits);
    if (!is_new && known->second <= bits) return;
    known->second = bits;

    if (const auto loop = bounds_.find(atom); loop != bounds_.end()) {
        for (const Value bound : loop->second) limit(bound, bits, depth + 1);
    } else if (atom.is(Op::Mod)) {
        limit(atom[1], bits, depth + 1);
        // A dividend that multiplies by an unknown is more likely a hash than a position.
        if (Polynomial::of(atom[0]).degree() == 1) limit(atom[0], ample_bits, depth + 1);
    } else if (atom.is(Op::FloorDiv) || atom.is(Op::Shr) ||
               // as in the count of a loop that runs backward
               (atom.is(Op::Cast) && atom[0].type().is_integer() && atom[0].type().bits() == 64 &&
                atom.type().bits() == 64)) {
        limit(atom[0], bits, depth + 1);
    } else if (atom.is(Op::Select) || atom.is(Op::Min) || atom.is(Op::Max) || atom.is(Op::Abs)) {
        // A limit such as sys.maxsize is harmless under a minimum whose other side is small.
        const bool is_clamp =
            atom.is(Op::Min) && (!varies_(atom) || !varies_(atom[0]) != !varies_(atom[1]));
        for (const Value operand : atom.operands()) {
            if (!is_clamp || varies_(operand) || !operand.operands().empty()) {
                limit(operand, bits, depth + 1);
            }
        }
        if (is_new && is_clamp && !varies_(atom)) invariants_.push_back(atom);
    } else if (is_new && !varies_(atom)) {
        invariants_.push_back(atom);
    }
}

Value SizeLimits::condition(ir::Context& context) {
    Value all = context.boolean(true);
    for (const Value atom : invariants_) {
        const int64_t most = int64_t{1} << bits_[atom];
        const Interval range = facts_.rough_interval(atom);
        if (range.min > most || range.max < -most) continue;
        if (range.min < -most) all = all & (-most <= atom);
        if (range.max > most) all = all & (atom <= most);
    }
    return all;
}

Value typical(Value value) {
    constexpr int64_t size = 1000;
    ir::ValueSet nodes;
    ir::collect(value, nodes);
    ir::Substitution sample;
    for (const Value node : nodes) {
        if (!node.is(Op::Variable)) continue;
        if (node.type().is_pointer())
            sample.set(node, node.context().literal(node.type(), uint64_t{node.id()} << 40));
        if (!node.type().is_integer()) continue;
        const auto most = static_cast<int64_t>(std::min<Wide>(size, Interval::of(node.type()).max));
        sample.set(node, node.context().integer(node.type(), std::clamp(most, node.promise().min,
                                                                        node.promise().max)));
    }
    // The remainder of one such number by another would be 0, which is not typical.
    ir::ValueSet seen;
    ir::post_order(
        value, [&](Value node) { return seen.contains(node); },
        [&](Value node) {
            seen.insert(node);
            if (node.is(Op::Mod) && !node[1].is(Op::Literal))
                sample.set(node, floordiv(sample(node[1]), 2));
        });
    return sample(value);
}

}  // namespace lanefold::simplify
