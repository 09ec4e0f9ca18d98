#include "schedule/rectangle.h"

#include <utility>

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

bool is_sequential(Summary& summary) {
    return !summary.reductions().recurrences.empty() ||
           (!summary.is_parallel() && !summary.conflicts().back().is_forward);
}

analysis::Wide least_lag(Summary& rows) {
    // The loads ahead of the inner loop change places with it.
    if (overwrites_leading_loads(rows)) return analysis::unbounded;
    return rows.dependences().least_lag(rows.loop.body().statements.back());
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
