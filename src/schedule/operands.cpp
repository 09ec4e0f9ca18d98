#include "schedule/operands.h"

#include <algorithm>

#include "analysis/reuse.h"
#include "ir/effects.h"

namespace lanefold::schedule {

using namespace ir;
using analysis::Motion;

const Statement* sum_in(const Statement& columns) {
    const auto& body = columns.body().statements;
    const auto sum =
        std::ranges::find_if(body, [](const Statement& s) { return !s.is(Kind::Load); });
    if (sum == body.end() || !is_counted(*sum) || sum->results.empty() || !is_innermost(*sum) ||
        exits_early(*sum) || effects(*sum).writes)
        return nullptr;
    DependsOn is_local(defined_within(columns));
    return is_local(sum->begin()) || is_local(sum->end()) ? nullptr : &*sum;
}

int bytes_down_columns(const Statement& columns, const Statement& sum) {
    int bytes = 0;
    walk(sum.body(), [&](const Statement& load) {
        if (load.is(Kind::Load) && analysis::motion_of(load, columns) == Motion::Contiguous &&
            analysis::motion_of(load, sum) == Motion::Strided)
            bytes += load.array().type().bytes();
    });
    return bytes;
}

const Statement* column_walk(const Statement& rows, const Statement& terms) {
    const Statement* columns = sole_inner_loop(rows);
    if (columns == nullptr || !rows.results.empty() || has_ordered_effects(rows) ||
        exits_early(*columns) || exits_early(terms))
        return nullptr;
    ValueSet locals = defined_within(rows);
    DependsOn is_local(locals);
    locals.erase(rows.index());
    DependsOn needs_more_than_the_row(locals);
    if (needs_more_than_the_row(columns->begin()) || needs_more_than_the_row(columns->end()) ||
        is_local(terms.begin()) || is_local(terms.end()))
        return nullptr;
    locals.erase(terms.index());
    DependsOn needs_more(locals);
    for (const Statement& load : terms.body().statements) {
        if (load.is(Kind::Load) && load.gate().is_true() && !is_local(load.array()) &&
            std::ranges::none_of(load.operands, std::ref(needs_more)) &&
            analysis::motion_of(load, terms) == Motion::Strided &&
            analysis::motion_of(load, rows) == Motion::Contiguous && !reads_own_writes(rows, load))
            return &load;
    }
    return nullptr;
}

}  // namespace lanefold::schedule
