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
constexpr int64_t fewest_rows_in_a_band = 48;  // each band packs the other operand again
constexpr int64_t largest_copy_bytes = 32 << 20;

struct Walk {
    const Statement* terms;  // the loop that walks
    const Statement* load;
};

// A load that the columns all repeat, and that neighbouring rows would find side by side.
std::optional<Walk> find_walk(const Statement& rows) {
    const Statement* columns = sole_inner_loop(rows);
    if (columns == nullptr || !rows.results.empty() || has_ordered_effects(rows) ||
        exits_early(*columns))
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

// One band of rows after another uses the same copy.
Values build_with_copy(Builder& build, const Statement& rows, const Walk& walk, Value most_rows) {
    const Statement& columns = rows.body().statements.back();
    const Statement& terms = *walk.terms;
    const Statement& load = *walk.load;
    const Value bands = ceildiv(rows.end() - rows.begin(), most_rows);
    const Value height = ceildiv(rows.end() - rows.begin(), bands);
    const Value width = terms.end() - terms.begin();
    const Type element = load.array().type();
    const Value copy = row_major_array(
        element.scalar, build.allocate(height * width * element.bytes()), Values{height, width});

    return loop_like(
        build, rows, build.context().i64(0), bands, {}, [&](Value band, const Values&) {
            const Value first =
                maximum(minimum(rows.begin() + band * height, rows.end()), rows.begin());
            const Value end = end_of_strip(first, height, rows.end());
            const Values place{rows.index() - first, terms.index() - terms.begin()};
            loop_like(build, rows, first, end, {}, [&](Value row, const Values&) {
                return loop_like(
                    build, terms, terms.begin(), terms.end(), {}, [&](Value k, const Values&) {
                        Substitution at;
                        at.set(Values{rows.index(), terms.index()}, Values{row, k});
                        // A row with no columns reads nothing.
                        const Value has_columns = at(columns.begin() < columns.end());
                        build.store(copy, at(place),
                                    build.load(load.array(), at(load.subscripts()), has_columns));
                        return Values{};
                    });
            });
            Statement nest = rows;
            ir::walk(nest.body(), [&](Statement& inner) {
                if (inner.is(Kind::Load) && inner.results[0].is(load.results[0]))
                    inner.operands = {copy, inner.gate(), inner.fallback(), place[0], place[1]};
            });
            return copy_over(build, nest, first, end, {});
        });
}

}  // namespace

void transpose_operands(Kernel& kernel, const target::Settings& settings) {
    rewrite_parallel_loops(
        kernel, [](const Statement& rows) { return find_walk(rows).has_value(); },
        [&](Statement& rows, analysis::Facts&, Builder& build) -> std::optional<Values> {
            const Walk walk = *find_walk(rows);
            const Statement& columns = rows.body().statements.back();
            const auto columns_in = [&](Value row) {
                Substitution at;
                at.set(rows.index(), row);
                return at(columns.end() - columns.begin());
            };
            const bool is_eager = settings.eager_schedule;
            const Value row_bytes =
                (walk.terms->end() - walk.terms->begin()) * walk.load->array().type().bytes();
            const Value most_rows = floordiv(is_eager ? 400 : largest_copy_bytes, row_bytes);
            const Value is_worth = runs_between(rows, 1, max_extent) &
                                   runs_between(*walk.terms, 1, max_extent) &
                                   (most_rows >= (is_eager ? 1 : fewest_rows_in_a_band)) &
                                   (rows.end() - rows.begin() >
                                    floordiv(is_eager ? 0 : settings.machine.l2_bytes, row_bytes)) &
                                   (maximum(columns_in(rows.begin()), columns_in(rows.end() - 1)) >=
                                    (is_eager ? 2 : fewest_columns));
            kernel.remarks.push_back({walk.terms->position, "reads a transposed copy of " +
                                                                name_of_array(walk.load->array()) +
                                                                ", when that is large"});
            return build_rare_version(build, rows, is_worth, [&] {
                return build_with_copy(build, rows, walk, most_rows);
            });
        });
}

}  // namespace lanefold::schedule
