// How facts are learned and forgotten.
//
// Each inequality is filed under its leading atom, and is combined at once with the opposite
// inequalities there (one step of Fourier-Motzkin elimination). A proof can therefore always move
// from inner atoms to outer ones, and never needs to search sideways.
#include "analysis/facts.h"

#include <algorithm>
#include <numeric>
#include <utility>

#include "ir/operations.h"
#include "ir/walk.h"

namespace lanefold::analysis {
namespace {

using ir::Op;
using ir::Value;

constexpr size_t max_clauses = 256;
constexpr int max_consequences = 12;
// Only the newest constraints on an atom are used, so that each costs a bounded amount of work.
constexpr size_t max_constraints_used = 12;

struct Literal {
    Value condition;
    bool holds;
};

std::vector<Literal> literals_of(Value condition, bool holds) {
    std::vector<Literal> literals;
    std::vector<Literal> pending{{condition, holds}};
    while (!pending.empty() && literals.size() < 4 * max_clauses) {
        const Literal next = pending.back();
        pending.pop_back();
        literals.push_back(next);
        if (next.condition.is(Op::Not)) {
            pending.push_back({next.condition[0], !next.holds});
        } else if (next.condition.is(next.holds ? Op::And : Op::Or)) {
            pending.push_back({next.condition[1], next.holds});
            pending.push_back({next.condition[0], next.holds});
        }
    }
    return literals;
}

bool compares_integers(Value value) {
    return ir::is_comparison(value.op()) && value[0].type().is_integer();
}

bool compares_floats(Value value) {
    return ir::is_comparison(value.op()) && value[0].type().is_float();
}

}  // namespace

ir::Values clauses_of(Value condition, Op op) {
    ir::Values clauses;
    ir::Values pending{condition};
    while (!pending.empty()) {
        const Value next = pending.back();
        pending.pop_back();
        if (next.is(op) && clauses.size() + pending.size() < max_clauses) {
            pending.push_back(next[1]);
            pending.push_back(next[0]);
        } else {
            clauses.push_back(next);
        }
    }
    return clauses;
}

Facts::Record& Facts::record(Value value) {
    if (value.id() >= record_by_id_.size()) record_by_id_.resize(value.context().node_count());
    Record*& place = record_by_id_[value.id()];
    if (!place) place = &records_.emplace_back();
    return *place;
}

void Facts::push() { frames_.push_back({++clock_, frames_.back().version, lessons_.size()}); }

void Facts::pop() {
    for (; lessons_.size() > frames_.back().first_lesson; lessons_.pop_back()) {
        const Lesson& lesson = lessons_.back();
        switch (lesson.kind) {
        case Lesson::Constraint: lesson.about->constraints.pop_back(); break;
        case Lesson::Truth: lesson.about->truths.pop_back(); break;
        case Lesson::Divisor: lesson.about->divisors.pop_back(); break;
        case Lesson::Comparison: lesson.about->comparisons.pop_back(); break;
        }
    }
    frames_.pop_back();
}

Facts::Stamp Facts::stamp() const {
    return {static_cast<uint32_t>(frames_.size() - 1), frames_.back().scope,
            frames_.back().version};
}

bool Facts::still_holds(const Stamp& stamp) const {
    return stamp.depth < frames_.size() && frames_[stamp.depth].scope == stamp.scope;
}

bool Facts::is_current(const Stamp& stamp) const {
    return stamp.version == frames_.back().version && still_holds(stamp);
}

Facts::Knowledge& Facts::learn(Value about, decltype(Lesson::kind) kind) {
    Knowledge& knowledge = record(about).knowledge;
    // The caller adds one item, which `pop` will take away, so adding it must not fail.
    const auto make_room = [](auto& items) {
        if (items.size() == items.capacity()) items.reserve(2 * items.size() + 1);
    };
    switch (kind) {
    case Lesson::Constraint: make_room(knowledge.constraints); break;
    case Lesson::Truth: make_room(knowledge.truths); break;
    case Lesson::Divisor: make_room(knowledge.divisors); break;
    case Lesson::Comparison: make_room(knowledge.comparisons); break;
    }
    lessons_.push_back({kind, &knowledge});
    frames_.back().version = ++clock_;
    return knowledge;
}

const Facts::Knowledge* Facts::knowledge_of(Value value) const {
    const Record* found = value.id() < record_by_id_.size() ? record_by_id_[value.id()] : nullptr;
    return found ? &found->knowledge : nullptr;
}

void Facts::assume(Value condition, bool holds) {
    if (condition.type().is_vector()) return;
    const std::vector<Literal> literals = literals_of(condition, holds);
    // A plain bound such as n <= 1000 goes first, since it may show that another does not wrap.
    const auto is_plain = [](const Literal& literal) {
        const auto sides = literal.condition.operands();
        return std::all_of(sides.begin(), sides.end(),
                           [](Value side) { return side.operands().empty(); });
    };
    for (const bool plain : {true, false}) {
        for (const Literal& literal : literals) {
            if (is_plain(literal) == plain) assume_literal(literal.condition, literal.holds);
        }
    }
}

void Facts::assume_literal(Value condition, bool holds) {
    if (condition.is(Op::Literal)) return;
    if (compares_integers(condition)) {
        for (const Polynomial& constraint : constraints_from(condition, holds)) {
            assume_nonnegative(constraint);
        }
        if (condition.is(holds ? Op::Eq : Op::Ne) && condition[0].is(Op::Mod) &&
            condition[1].as_integer() == 0 && condition[0][1].as_integer() > 1) {
            learn(condition[0][0], Lesson::Divisor)
                .divisors.push_back(*condition[0][1].as_integer());
        }
    } else if (compares_floats(condition)) {
        for (const Value side : condition.operands()) {
            if (!side.is(Op::Literal))
                learn(side, Lesson::Comparison).comparisons.push_back({condition, holds});
        }
    }
    learn(condition, Lesson::Truth).truths.push_back(holds);
}

std::vector<Polynomial> Facts::constraints_from(Value comparison, bool holds) {
    if (!compares_integers(comparison)) return {};
    const Polynomial gap = exact_form(comparison[1]) - exact_form(comparison[0]);
    if (comparison.is(Op::Lt)) return {holds ? gap - 1 : -gap};
    if (comparison.is(Op::Le)) return {holds ? gap : -gap - 1};
    if (comparison.is(Op::Eq) == holds) return {gap, -gap};
    // a != b only helps at the end of a range. This may be a step of another proof, so it is brief.
    for (const Polynomial& side : {gap, -gap}) {
        int budget = is_in_brief_proof_ ? 0 : 2;
        const bool outer = std::exchange(is_in_brief_proof_, true);
        const Wide least = lower_bound(side, 0, budget);
        is_in_brief_proof_ = outer;
        if (least >= 0) return {side - 1};
    }
    return {};
}

void Facts::assume_nonnegative(const Polynomial& polynomial) {
    int budget = effort_ == Effort::Quick ? 2 : max_consequences;
    add_constraint(polynomial, budget);
}

void Facts::add_constraint(const Polynomial& polynomial, int& budget) {
    if (!polynomial.is_valid() || polynomial.terms().empty() || --budget < 0) return;
    const Polynomial constraint = polynomial.scaled_down(polynomial.content());
    const Value atom = leading_atom(constraint);
    const std::vector<Polynomial> others = constraints_on(atom);
    const auto implies = [&](const Polynomial& other) {
        return (constraint - other).as_constant() >= 0;
    };
    if (std::any_of(others.begin(), others.end(), implies)) return;
    const Interval range = rough_interval(atom);
    Polynomial copy = constraint;  // which may allocate
    learn(atom, Lesson::Constraint).constraints.push_back(std::move(copy));

    const Term& first = constraint.terms()[0];
    if (constraint.terms().size() == 1 && first.degree > 1) {
        const auto factors = first.factors();
        const auto is_natural = [&](Value factor) { return rough_interval(factor).min >= 0; };
        // No factor of a positive product is 0.
        if (first.coefficient > 0 && constraint.constant() < 0 &&
            std::all_of(factors.begin(), factors.end(), is_natural)) {
            for (const Value factor : factors) add_constraint(Polynomial::atom(factor) - 1, budget);
        }
    }

    const auto slope = constraint.coefficient_of(atom).as_constant();
    if (!slope || budget == 0) return;
    if (constraint.terms().size() > 1) {
        // The end of the atom's range that leaves the other terms most room.
        const Wide room = constraint.constant() + *slope * (*slope > 0 ? range.max : range.min);
        if (Interval::point(room).magnitude() <= INT64_MAX) {
            const Polynomial rest =
                constraint.without(atom).without_constant() + static_cast<int64_t>(room);
            if (rough_interval(rest).min < 0) add_constraint(rest, budget);
        }
    }
    for (const Polynomial& other : others) {
        const auto opposite = other.coefficient_of(atom).as_constant();
        if (!opposite || *opposite == 0 || (*opposite > 0) == (*slope > 0)) continue;
        const Polynomial combined = constraint * std::abs(*opposite) + other * std::abs(*slope);
        if (rough_interval(combined).min < 0) add_constraint(combined, budget);
    }
}

std::vector<Polynomial> Facts::constraints_on(Value atom) {
    std::vector<Polynomial> constraints;
    constraints.reserve(4);
    if (const Knowledge* known = knowledge_of(atom)) {
        const size_t used = std::min(known->constraints.size(), max_constraints_used);
        constraints.assign(known->constraints.rbegin(), known->constraints.rbegin() + used);
    }
    if (atom.operands().empty()) return constraints;

    const Polynomial self = Polynomial::atom(atom);
    const auto at_most = [&](const Polynomial& bound) { constraints.push_back(bound - self); };
    const auto at_least = [&](const Polynomial& bound) { constraints.push_back(self - bound); };
    const auto is_natural = [&](Value value) { return rough_interval(value).min >= 0; };
    const auto rounds_down = [&](int64_t divisor) {
        const Polynomial remainder = exact_form(atom[0]) - self * divisor;
        constraints.push_back(remainder);
        constraints.push_back(divisor - 1 - remainder);
    };
    // A sum that might have wrapped when it was first seen.
    if (const std::optional<Polynomial>& form = summary(atom).form) {
        at_most(*form);
        at_least(*form);
        return constraints;
    }
    switch (atom.op()) {
    case Op::Min:
        for (const Value operand : atom.operands()) at_most(exact_form(operand));
        break;
    case Op::Max:
        for (const Value operand : atom.operands()) at_least(exact_form(operand));
        break;
    case Op::Abs:
        if (!is_natural(atom)) break;
        at_least(exact_form(atom[0]));
        at_least(-exact_form(atom[0]));
        break;
    case Op::And:
        for (const Value operand : atom.operands()) {
            if (!operand.is(Op::Literal) && is_natural(operand)) at_most(exact_form(operand));
        }
        break;
    case Op::FloorDiv:
        if (atom[1].as_integer() > 0) {
            rounds_down(*atom[1].as_integer());
        } else if (is_natural(atom[0]) && is_natural(atom[1])) {
            constraints.push_back(exact_form(atom[0]) - self * exact_form(atom[1]));
            at_most(exact_form(atom[0]));
        }
        break;
    case Op::Shr:
        if (const auto count = atom[1].as_integer(); count >= 0 && count < 62) {
            rounds_down(int64_t{1} << *count);
        }
        break;
    case Op::Cast:
        if (int budget = 8; atom[0].type().is_float() && truncated_range(atom)) {
            for (const Polynomial& bound : integers_above(atom[0], budget)) at_most(bound);
        }
        break;
    case Op::Mod:
        if (rough_interval(atom[1]).min > 0) at_most(exact_form(atom[1]) - 1);
        if (is_natural(atom[0])) at_most(exact_form(atom[0]));
        break;
    default: break;
    }
    return constraints;
}

std::vector<Facts::Case> Facts::cases_of(Value atom) {
    if (atom.type().is_vector() || !atom.type().is_integer()) return {};
    switch (atom.op()) {
    case Op::Min:
    case Op::Max: {
        const Polynomial a = exact_form(atom[0]);
        const Polynomial b = exact_form(atom[1]);
        const Polynomial lead = atom.is(Op::Max) ? a - b : b - a;
        return {{a, {lead}}, {b, {-lead}}};
    }
    case Op::Abs: {
        if (rough_interval(atom).min < 0) return {};
        const Polynomial a = exact_form(atom[0]);
        return {{a, {a}}, {-a, {-a - 1}}};
    }
    case Op::Select: {
        std::vector<Case> cases;
        for (const bool holds : {true, false}) {
            Case& arm = cases.emplace_back(Case{exact_form(atom[holds ? 1 : 2]), {}});
            for (const Literal& literal : literals_of(atom[0], holds)) {
                if (arm.given.size() >= 4) break;
                for (Polynomial& given : constraints_from(literal.condition, literal.holds)) {
                    arm.given.push_back(std::move(given));
                }
            }
        }
        return cases;
    }
    default: return {};
    }
}

void Facts::assume_within(Value variable, const Interval& range) {
    const Interval known = rough_interval(variable);
    const Polynomial self = Polynomial::atom(variable);
    if (range.min > known.min && range.min <= INT64_MAX) {
        assume_nonnegative(self - static_cast<int64_t>(range.min));
    }
    if (range.max < known.max && Interval::point(range.max).fits(ir::Scalar::I64)) {
        assume_nonnegative(static_cast<int64_t>(range.max) - self);
    }
}

void Facts::assume_in_range(Value index, Value begin, Value end, Value step) {
    define(index);
    const Polynomial self = Polynomial::atom(index);
    const Interval stride = rough_interval(step);
    if (stride.min < 0 && stride.max > 0) {
        assume_nonnegative(self - exact_form(minimum(begin, end + 1)));
        assume_nonnegative(exact_form(maximum(begin, end - 1)) - self);
        return;
    }

    const bool rises = stride.max > 0;
    const int64_t direction = rises ? 1 : -1;
    const int64_t divisor = std::gcd(multiple_of(begin, 0), multiple_of(step));
    const int64_t margin = std::gcd(divisor, multiple_of(end, 0));
    if (divisor > 1) learn(index, Lesson::Divisor).divisors.push_back(divisor);
    const ir::Values begins = clauses_of(begin, rises ? Op::Max : Op::Min);
    for (const Value bound : begins) assume_nonnegative((self - exact_form(bound)) * direction);
    if (begins.size() > 1) assume_nonnegative((self - exact_form(begin)) * direction);
    const ir::Values ends = clauses_of(end, rises ? Op::Min : Op::Max);
    for (const Value bound : ends) {
        assume_nonnegative((exact_form(bound) - self) * direction - margin);
    }
    if (ends.size() > 1) assume_nonnegative((exact_form(end) - self) * direction - margin);
}

// A variable that was never defined counts as outermost.
void Facts::define(Value variable) {
    Record& about = record(variable);
    if (about.level == 0) about.level = ++last_level_;
}

uint32_t Facts::level(Value value) {
    if (const Record& about = record(value); about.has_level) return about.level;
    ir::post_order(
        value, [&](Value node) { return record(node).has_level; },
        [&](Value node) {
            Record& about = record(node);
            for (const Value operand : node.operands()) {
                about.level = std::max(about.level, record(operand).level);
            }
            about.has_level = true;
        });
    return record(value).level;
}

Value Facts::leading_atom(const Polynomial& polynomial) {
    Value leader;
    std::pair<uint32_t, uint32_t> highest;
    for (const Term& term : polynomial.terms()) {
        for (const Value atom : term.factors()) {
            const std::pair rank{level(atom), atom.id()};
            if (leader && rank <= highest) continue;
            leader = atom;
            highest = rank;
        }
    }
    return leader;
}

}  // namespace lanefold::analysis
