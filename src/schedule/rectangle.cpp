#include "schedule/rectangle.h"

#include <utility>

#include "analysis/dependence.h"
#include "analysis/reduction.h"
#include "schedule/rewrite.h"

namespace lanefold::schedule {

using namespace ir;

bool is_rectangle(const Statement& outer) {
    const Statement* inner = sole_inner_loop(outer);
    if (inner == nullptr || outer.marks != Marks{} || inner->marks != Marks{} ||
        exits_early(*inner) || has_ordered_effects(outer))
        return false;
    DependsOn is_local(defined_within(outer));
    return !is_local(inner->begin()) && !is_local(inner->end());
}

bool is_sequential(const Statement& inner, const Statement& outer, analysis::Facts& facts) {
    if (!analysis::find_reductions(inner).recurrences.empty()) return true;
    const analysis::Facts::Scope scope(facts);
    facts.enter(outer);
    const auto conflicts = analysis::Dependences(inner, facts).carried();
    return !conflicts.empty() && !conflicts.back().is_forward;
}

std::optional<int> least_lag(const Statement& outer, analysis::Facts& facts, int most) {
    const Statement& inner = outer.body().statements.back();
    analysis::Dependences dependences(outer, facts);
    // The loads ahead of the inner loop change places with it.
    if (overwrites_leading_loads(outer, dependences)) return std::nullopt;
    for (int lag = 0; lag <= most; ++lag) {
        if (dependences.may_interchange(inner, lag)) return lag;
    }
    return std::nullopt;
}

Statement swapped(Statement outer) {
    auto& body = outer.body().statements;
    Statement inner = std::move(body.back());
    body.pop_back();
    for (Statement& statement : std::exchange(inner.body().statements, {}))
        body.push_back(std::move(statement));
    inner.body().statements.push_back(std::move(outer));
    return inner;
}

}  // namespace lanefold::schedule
