#include "schedule/cpu/triangle.h"

#include <algorithm>

#include "analysis/divergence.h"

namespace lanefold::schedule {

using namespace ir;

bool is_monotonic(Value value, const Statement& loop, analysis::Facts& facts) {
    const analysis::Polynomial form = facts.exact_form(value);
    const Values others = form.without(loop.index()).atoms();
    DependsOn is_local(defined_within(loop));
    // The value itself must be free of what the loop defines, even where that cancels out.
    Substitution at_begin;
    at_begin.set(loop.index(), loop.begin());
    return form.coefficient_of(loop.index()).as_constant() &&
           std::none_of(others.begin(), others.end(), std::ref(is_local)) &&
           !is_local(at_begin(value));
}

bool is_triangle(const Nest& nest, int outer, int inner) {
    if (inner < 0 || nest[inner].parent != outer || !nest[inner].has_monotonic_range) return false;
    const Statement& rows = *nest[outer].statement;
    if (!nest[outer].may_run_in_parts || !nest[inner].accumulators.empty() ||
        !nest[inner].freedom.against_copies.empty())
        return false;
    // With the range fixed, nothing inside may differ between rows.
    Statement fixed = rows;
    Statement& columns = fixed.body().statements.back();
    columns.set_begin(rows.begin());
    columns.set_end(rows.begin());
    analysis::Divergence divergence(fixed);
    bool diverges = false;
    walk(columns.body(), [&](const Statement& statement) {
        diverges |= !statement.blocks.empty() && divergence.diverges(statement);
    });
    return !diverges;
}

void build_jammed_triangle(Builder& build, const Statement& rows) {
    const Statement& columns = rows.body().statements.back();
    const int count = rows.marks.copies;
    DependsOn slides(rows.index());
    const auto at = [&](Value bound, Value row) {
        Substitution substitution;
        substitution.set(rows.index(), row);
        return substitution(bound);
    };
    const auto part = [&](Value first, Value end, Value from, Value to, bool jammed) {
        Statement piece = rows;
        Statement& inner = piece.body().statements.back();
        inner.set_begin(from);
        inner.set_end(to);
        if (!jammed) {
            piece.marks = {};
            inner.marks.copies = 1;
        }
        piece.marks.tail = Tail::Narrowing;
        copy_over(build, piece, first, end, {});
        return Values{};
    };
    const Value groups = ceildiv(maximum(rows.end(), rows.begin()) - rows.begin(), count);
    loop_like(build, rows, build.context().i64(0), groups, {}, [&](Value group, const Values&) {
        const Value first = rows.begin() + group * count;
        const Value end = end_of_strip(first, count, rows.end());
        const Value is_full = rows.end() - first >= count;
        // A group that is short of rows shares nothing.
        Value low = maximum(at(columns.begin(), first), at(columns.begin(), end - 1));
        if (!slides(columns.end())) low = select(is_full, low, columns.end());
        const Value high = select(
            is_full, maximum(low, minimum(at(columns.end(), first), at(columns.end(), end - 1))),
            low);
        if (slides(columns.begin()))
            part(first, end, columns.begin(), minimum(low, columns.end()), false);
        build.branch(low < high, [&] { return part(first, first + count, low, high, true); }, {});
        if (slides(columns.end())) part(first, end, high, columns.end(), false);
        return Values{};
    });
}

}  // namespace lanefold::schedule
