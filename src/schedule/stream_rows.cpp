// A sum down each column keeps its accumulators in registers, but visits memory in narrow strips.
// That is slow once the array is beyond the caches. There, wide blocks of columns take a few rows
// at a time, and the accumulators wait in a buffer. Each column still sees its rows in order.
// A tall and narrow array has too few columns for threads, so there each takes a band of rows.
#include <algorithm>

#include "analysis/dependence.h"
#include "schedule/passes.h"
#include "schedule/sweeps.h"

namespace lanefold::schedule {
namespace {

using namespace ir;

constexpr int64_t rows_at_once = 8;
constexpr int64_t widest_block = 2048;
constexpr int64_t narrowest_block = 256;
constexpr double bytes_beyond_caches = 24 << 20;
constexpr int64_t widest_narrow_bytes = 1024;

Values in_blocks(Builder& build, const Statement& columns, const Statement& rows,
                 const target::Settings& settings) {
    const Value zero = build.context().i64(0);
    const Value width = columns.end() - columns.begin();
    const Value size =
        settings.eager_schedule
            ? build.context().i64(21)
            : minimum(maximum(ceildiv(width, 4 * 64) * 64, narrowest_block), widest_block);
    loop_like(build, columns, zero, ceildiv(width, size), {}, [&](Value block, const Values&) {
        const Value first = maximum(columns.begin() + block * size, columns.begin());
        const Value end = end_of_strip(first, size, columns.end());
        build_sweeps(build, {{&columns, first, end, build.context().i64(widest_block)}}, rows,
                     rows_at_once);
        return Values{};
    });
    build.last().marks.threaded = settings.machine.has_threads;
    return {};
}

}  // namespace

void stream_rows(Kernel& kernel, const target::Settings& settings) {
    rewrite_loops(
        kernel, Order::OuterFirst,
        [&](Statement& columns, analysis::Facts& facts, Builder& build) -> std::optional<Values> {
            const auto [rows, element_bytes] =
                has_ordered_effects(columns) ? ColumnSum{} : find_column_sum(columns);
            bool holds_one = rows != nullptr;
            walk(columns.body(), [&](const Statement& inner) {
                holds_one = holds_one || (is_counted(inner) && find_column_sum(inner).terms);
            });
            if (!holds_one || columns.marks != Marks{}) return build.append(columns).results;
            if (exits_early(columns) || !analysis::find_reductions(columns).recurrences.empty() ||
                !analysis::Dependences(columns, facts).carried().empty())
                return std::nullopt;
            // A matrix that a parallel loop reads again is better packed.
            if (has_deep_reuse(columns)) return build.append(columns).results;
            if (!columns.results.empty()) return std::nullopt;
            // A parallel loop further out has the better claim on threads and tiles.
            if (rows == nullptr) return build.append(columns).results;

            const Value width = columns.end() - columns.begin();
            const Value height = rows->end() - rows->begin();
            const Value is_sound =
                runs_between(columns, 1, max_extent) & runs_between(*rows, 1, max_extent);
            const Value bytes =
                cast(Scalar::F32, width) * cast(Scalar::F32, height) * element_bytes;
            const bool is_eager = settings.eager_schedule;
            const int64_t widest =
                is_eager ? 9 : std::max<int64_t>(widest_narrow_bytes / element_bytes, 1);
            const Value streams = is_sound & (is_eager ? height > 4
                                                       : (bytes > bytes_beyond_caches) &
                                                             (width * element_bytes > 512));
            const auto by_columns = [&] {
                return build_rare_version(build, columns, streams, [&] {
                    return in_blocks(build, columns, *rows, settings);
                });
            };
            kernel.remarks.push_back(
                {rows->position,
                 "beyond the caches, it takes a few rows at a time across wide blocks of columns"});
            const std::vector<analysis::Fold> folds = divisible_folds(*rows, settings);
            if (folds.empty()) return by_columns();

            kernel.remarks.push_back(
                {rows->position, "threaded by bands of rows, if the array is tall and narrow"});
            const Value is_tall = is_eager ? height > 2 : bytes > settings.machine.l2_bytes;
            const auto in_bands = [&] {
                // A spare cache line keeps the threads apart.
                const Extent all{&columns, columns.begin(), columns.end(),
                                 build.context().i64(widest + 64)};
                build_banded_sweeps(build, {all}, *rows, rows_at_once, folds);
                return Values{};
            };
            build.branch(is_sound & is_tall & (width <= widest), in_bands, by_columns);
            build.last().rare = true;
            return Values{};
        });
}

}  // namespace lanefold::schedule
