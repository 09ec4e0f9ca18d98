// A product of tall, narrow matrices has a small result and very long sums. Each tile of the result
// would read both operands from memory again. Instead each thread takes a band of the terms, and
// adds it to its own result a cacheful at a time.
#include "analysis/dependence.h"
#include "schedule/interchange.h"
#include "schedule/passes.h"
#include "schedule/sweeps.h"
#include "schedule/threads.h"

namespace lanefold::schedule {
namespace {

using namespace ir;

constexpr int64_t terms_at_once = 128;
constexpr int64_t fewest_terms = 4096;
constexpr int64_t most_cells = 128 * 128 - 1;  // larger squares are for `mirror`

bool is_product(const Statement& rows) {
    if (!rows.results.empty() || !is_rectangle(rows) || !has_deep_reuse(rows)) return false;
    const Statement& columns = rows.body().statements.back();
    const Statement* terms = find_column_sum(columns).terms;
    Dependence is_local(defined_within(rows));
    return columns.results.empty() && terms && !is_local(terms->begin()) && !is_local(terms->end());
}

}  // namespace

void band_products(Kernel& kernel, const target::Settings& settings) {
    rewrite_parallel_loops(
        kernel, is_product,
        [&](Statement& rows, analysis::Facts& facts, Builder& build) -> std::optional<Values> {
            const Statement& columns = rows.body().statements.back();
            const auto [terms, element_bytes] = find_column_sum(columns);
            const std::vector<analysis::Fold> folds = divisible_folds(*terms, settings);
            if (folds.empty() || !analysis::Dependences(swapped(rows), facts).carried().empty())
                return std::nullopt;

            const auto count = [](const Statement& loop) { return loop.end() - loop.begin(); };
            const bool is_eager = settings.eager_schedule;
            const int64_t cells = is_eager ? 60 : most_cells;
            const Value bytes = cast(Scalar::F32, count(*terms)) *
                                cast(Scalar::F32, count(rows) + count(columns)) * element_bytes;
            const Value is_worth = runs_between(rows, 1, cells) & runs_between(columns, 1, cells) &
                                   (count(rows) * count(columns) <= cells) &
                                   runs_between(*terms, is_eager ? 3 : fewest_terms, max_extent) &
                                   (bytes > (is_eager ? 0 : 2 * settings.machine.l2_bytes));
            if (is_worth.is_false()) return std::nullopt;
            kernel.remarks.push_back(
                {terms->position,
                 "threaded by bands of its terms, if there are many and few sums"});
            return build_rare_version(build, rows, is_worth, [&] {
                // Spare rows keep the threads off each other's cache lines.
                const Value spare = ceildiv(build.context().i64(64), count(columns));
                build_banded_sweeps(build,
                                    {{&rows, rows.begin(), rows.end(), count(rows) + spare},
                                     {&columns, columns.begin(), columns.end(), count(columns)}},
                                    *terms, is_eager ? 2 : terms_at_once, folds);
                return Values{};
            });
        });
}

}  // namespace lanefold::schedule
