// In a.T @ b, each row of the result walks down a column of `a`, once for every tile of columns.
// Each step there fetches a cache line, and often a page, for a few elements. A transposed copy
// pays that once. The operand along the lanes has its panels instead.
#include <algorithm>

#include "analysis/reuse.h"
#include "schedule/passes.h"
#include "schedule/threads.h"

namespace lanefold::schedule {
namespace {

using namespace ir;
using analysis::Motion;

constexpr int64_t fewest_columns = 16;
constexpr double largest_copy_bytes = 256 << 20;

struct Walk {
    const Statement* terms;  // the loop that walks
    const Statement* load;
};

// A load that the columns all repeat, and that neighbouring rows would find side by side.
std::optional<Walk> find_walk(const Statement& rows) {
    const Statement* columns = sole_inner_loop(rows);
    if (columns == nullptr || !rows.results.empty() || may_raise(rows) || exits_early(*columns))
        return std::nullopt;
    ValueSet locals = defined_within(rows);
    Dependence is_local(locals);
    locals.erase(rows.index());
    Dependence needs_more_than_the_row(locals);
    if (needs_more_than_the_row(columns->begin()) || needs_more_than_the_row(columns->end()))
        return std::nullopt;
    for (const Statement& terms : columns->body().statements) {
        if (!is_counted(terms) || exits_early(terms) || is_local(terms.begin()) ||
            is_local(terms.end()))
            continue;
        locals.erase(terms.index());
        Dependence needs_more(locals);
        for (const Statement& load : terms.body().statements) {
            if (load.is(Kind::Load) && load.gate().is_true() && !is_local(load.array()) &&
                std::ranges::none_of(load.operands, std::ref(needs_more)) &&
                analysis::motion_of(load, terms) == Motion::Strided &&
                analysis::motion_of(load, rows) == Motion::Contiguous &&
                !reads_own_writes(rows, load))
                return Walk{&terms, &load};
        }
    }
    return std::nullopt;
}

Values build_with_copy(Builder& build, const Statement& rows, const Walk& walk) {
    const Statement& columns = rows.body().statements.back();
    const auto& [terms, load] = walk;
    const Type element = load->array().type();
    const Values extents{rows.end() - rows.begin(), terms->end() - terms->begin()};
    const Value copy = row_major_array(
        element.scalar, build.allocate(extents[0] * extents[1] * element.bytes()), extents);
    const Values place{rows.index() - rows.begin(), terms->index() - terms->begin()};

    Substitution renaming;
    loop_like(build, rows, rows.begin(), rows.end(), {}, [&](Value row, const Values&) {
        return loop_like(
            build, *terms, terms->begin(), terms->end(), {}, [&](Value k, const Values&) {
                renaming.set(Values{rows.index(), terms->index()}, Values{row, k});
                // A row with no columns reads nothing.
                const Value has_columns = renaming(columns.begin() < columns.end());
                build.store(copy, renaming(place),
                            build.load(load->array(), renaming(load->subscripts()), has_columns));
                return Values{};
            });
    });

    Statement nest = rows;
    ir::walk(nest.body(), [&](Statement& inner) {
        if (inner.is(Kind::Load) && inner.results[0].is(walk.load->results[0]))
            inner.operands = {copy, inner.gate(), inner.fallback(), place[0], place[1]};
    });
    return copy_over(build, nest, rows.begin(), rows.end(), {});
}

}  // namespace

void transpose_operands(Kernel& kernel, const target::Settings& settings) {
    rewrite_parallel_loops(
        kernel, [](const Statement& rows) { return find_walk(rows).has_value(); },
        [&](Statement& rows, analysis::Facts&, Builder& build) -> std::optional<Values> {
            const Walk walk = *find_walk(rows);
            const auto trips = [](const Statement& loop) {
                return maximum(cast(Scalar::F64, loop.end()) - cast(Scalar::F64, loop.begin()), 0);
            };
            const auto columns_in = [&](Value row) {
                Substitution at;
                at.set(rows.index(), row);
                return at(trips(rows.body().statements.back()));
            };
            const Value bytes =
                trips(rows) * trips(*walk.terms) * walk.load->array().type().bytes();
            const bool is_eager = settings.eager_schedule;
            const Value is_worth = (rows.begin() > -max_extent) & (rows.end() < max_extent) &
                                   (walk.terms->begin() > -max_extent) &
                                   (walk.terms->end() < max_extent) &
                                   (bytes > (is_eager ? 0 : settings.machine.l2_bytes)) &
                                   (bytes <= largest_copy_bytes) &
                                   (maximum(columns_in(rows.begin()), columns_in(rows.end() - 1)) >=
                                    (is_eager ? 2 : fewest_columns));
            kernel.remarks.push_back({walk.terms->position, "reads a transposed copy of " +
                                                                name_of_array(walk.load->array()) +
                                                                ", when that is large"});
            return build_rare_version(build, rows, is_worth,
                                      [&] { return build_with_copy(build, rows, walk); });
        });
}

}  // namespace lanefold::schedule
