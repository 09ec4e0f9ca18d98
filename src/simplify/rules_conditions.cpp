// Simplifies a value knowing that a condition holds: an arm under its select's condition, and a
// clause under the clauses before it.
#include <algorithm>
#include <tuple>

#include "ir/operations.h"
#include "ir/walk.h"
#include "simplify/rewriter.h"

namespace lanefold::simplify {
namespace {

using analysis::Polynomial;
using analysis::Term;
using ir::Op;
using ir::Value;

// Each level multiplies the work, and the third seldom finds anything.
constexpr int max_supposition_depth = 2;
constexpr size_t max_simplex_terms = 4;

Value under(Value condition, bool holds, Value value, Rewriter& rewriter) {
    Rewriter::Supposition supposition(rewriter);
    supposition.assume(condition, holds);
    return rewriter(value);
}

bool may_suppose(const Rewriter& rewriter) {
    return rewriter.facts().effort() == analysis::Facts::Effort::Thorough &&
           rewriter.supposition_depth() < max_supposition_depth;
}

Value arms_under_condition(Value value, Rewriter& rewriter) {
    if (!may_suppose(rewriter) || rewriter.supposition_depth() > 0 ||
        rewriter.has(value[0], HasInvalid)) {
        return {};
    }
    const auto arm = [&](bool holds) {
        const Value chosen = value[holds ? 1 : 2];
        if (!rewriter.has(chosen, HasDecision) || rewriter.has(chosen, HasData)) return chosen;
        return under(value[0], holds, chosen, rewriter);
    };
    const Value if_true = arm(true);
    return select(value[0], if_true, arm(false));
}

// Whether `a` is the form that ~b takes.
bool is_negation(Value a, Value b) {
    if (a.is(Op::Not)) return a[0].is(b);
    if (a.is(Op::Ne) && b.is(Op::Eq)) return a[0].is(b[0]) && a[1].is(b[1]);
    return a.is(Op::Le) && b.is(Op::Lt) && a[0].type().is_integer() && a[0].is(b[1]) &&
           a[1].is(b[0]);
}

// A select between a load and its fallback, met a few operations down, under that same gate.
Value without_repeated_selects(Value gate, bool holds, Value value, int& budget) {
    if (value.operands().empty() || value.type().is_vector() || --budget < 0) return value;
    if (value.is(Op::Select) && (value[1].is(Op::Literal) || value[2].is(Op::Literal))) {
        const Value condition = value[0];
        if (condition.is(gate)) return value[holds ? 1 : 2];
        if (is_negation(gate, condition) || is_negation(condition, gate))
            return value[holds ? 2 : 1];
    }
    ir::Values changed;  // seldom needed
    for (size_t k = 0; k < value.operands().size(); ++k) {
        const Value operand = without_repeated_selects(gate, holds, value[k], budget);
        if (operand.is(value[k])) continue;
        if (changed.empty()) changed.assign(value.operands().begin(), value.operands().end());
        changed[k] = operand;
    }
    return changed.empty() ? value : ir::remake(value, changed);
}

Value repeated_selects(Value value, Rewriter& rewriter) {
    if (!rewriter.has(value, HasData)) return {};
    const Value if_true = assuming_gate(value[0], true, value[1]);
    return select(value[0], if_true, assuming_gate(value[0], false, value[2]));
}

// A clause about i sorts before one about i % 4, and of two about i the tighter goes first.
std::tuple<uint32_t, int64_t, uint32_t> precedence(Value clause, bool holds,
                                                   analysis::Facts& facts) {
    if (clause.is(Op::Lt) || clause.is(Op::Le)) {
        for (const Polynomial& gap : facts.constraints_from(clause, holds)) {
            if (!gap.is_valid() || gap.terms().empty()) break;
            return {facts.leading_atom(gap).id(), gap.constant(), clause.id()};
        }
    }
    return {clause.id(), 0, clause.id()};
}

// In g | h the clause h matters only where g fails, so one procedure serves And and Or.
Value clauses_under_predecessors(Value value, Rewriter& rewriter) {
    if (!may_suppose(rewriter)) return {};
    const bool holds = value.is(Op::And);
    ir::Values clauses = analysis::clauses_of(value, value.op());
    std::vector<std::pair<std::tuple<uint32_t, int64_t, uint32_t>, size_t>> order;
    order.reserve(clauses.size());
    for (size_t k = 0; k < clauses.size(); ++k) {
        order.emplace_back(precedence(clauses[k], holds, rewriter.facts()), k);
    }
    std::sort(order.begin(), order.end());

    Rewriter::Supposition supposition(rewriter);
    Value previous;
    for (const auto& [rank, k] : order) {
        if (previous) {
            supposition.assume(previous, holds);
            clauses[k] = rewriter(clauses[k]);
        }
        previous = clauses[k];
    }
    return join(value.context(), clauses, value.op());
}

// The natural atoms of a clause that says their sum is at least 1.
ir::Values simplex_atoms(Value clause, analysis::Facts& facts) {
    if (!clause.is(Op::Le) || clause[0].as_integer() != 1 || !clause[1].is(Op::Add)) return {};
    const Polynomial sum = facts.exact_form(clause[1]);
    const auto is_natural = [&](const Term& term) {
        return term.degree == 1 && term.coefficient > 0 &&
               facts.rough_interval(term.atoms[0]).min >= 0;
    };
    const bool qualifies = sum.constant() == 0 && sum.terms().size() <= max_simplex_terms &&
                           std::all_of(sum.terms().begin(), sum.terms().end(), is_natural);
    return qualifies ? sum.atoms() : ir::Values();
}

// The value under each atom in turn being at least 1, if all the cases agree.
Value unanimous(const ir::Values& atoms, Value value, Rewriter& rewriter) {
    Value agreed = value;
    for (size_t k = 0; k < atoms.size(); ++k) {
        const Value result = under(1 <= atoms[k], true, value, rewriter);
        if (k > 0 && !result.is(agreed)) return value;
        agreed = result;
    }
    return agreed;
}

Value simplex_cases(Value value, Rewriter& rewriter) {
    if (!may_suppose(rewriter) || rewriter.supposition_depth() > 0 ||
        rewriter.has(value, HasData) || rewriter.has(value[0], HasInvalid)) {
        return {};
    }
    const bool is_select = value.is(Op::Select);
    if (!is_select && (!value.type().is_bool() || rewriter.has(value, HasInvalid))) return {};
    const ir::Values clauses = analysis::clauses_of(is_select ? value[0] : value);
    for (size_t k = 0; k < clauses.size(); ++k) {
        const ir::Values atoms = simplex_atoms(clauses[k], rewriter.facts());
        if (atoms.empty()) continue;
        if (is_select) return select(value[0], unanimous(atoms, value[1], rewriter), value[2]);
        ir::Values others = clauses;
        others.erase(others.begin() + static_cast<ptrdiff_t>(k));
        const Value rest = unanimous(atoms, join(value.context(), others), rewriter);
        if (rest.is(Op::Literal)) return clauses[k] & rest;
    }
    return {};
}

}  // namespace

Value assuming_gate(Value gate, bool holds, Value value) {
    int budget = 24;
    return without_repeated_selects(gate, holds, value, budget);
}

Rules condition_rules() {
    Rules rules{
        {"clauses-under-predecessors",
         Bools,
         {Op::And, Op::Or},
         clauses_under_predecessors,
         "i % 4 < 2 & i < 4 -> i < 2, when 0 <= i"},
        {"arms-under-condition",
         static_cast<Domain>(Integers | Bools),
         {Op::Select},
         arms_under_condition,
         "(i % 4) @ (i < 4) -> i @ (i < 4), when 0 <= i"},
        {"simplex-cases",
         static_cast<Domain>(Integers | Bools),
         {Op::And, Op::Select},
         simplex_cases,
         "1 <= i + j ? max(i, j) < 1 : g -> 1 <= i + j ? false : g, when 0 <= i, j"},
        {"repeated-selects",
         AllTypes,
         {Op::Select},
         repeated_selects,
         "g ? (g ? x : 0) + y : z -> g ? x + y : z"},
    };
    rules[1].understands_invalid = rules[2].understands_invalid = true;
    for (Rule& rule : rules) rule.supposes = true;
    return rules;
}

}  // namespace lanefold::simplify
