// A sum down each column keeps its accumulators in registers, but visits memory in narrow strips.
// That is slow once the array is beyond the caches. There, wide blocks of columns take a few rows
// at a time, and the accumulators wait in a buffer. Each column still sees its rows in order.
// A tall and narrow array has too few columns for threads, so there each takes a band of rows.
#include <algorithm>

#include "analysis/dependence.h"
#include "analysis/reduction.h"
#include "analysis/reuse.h"
#include "schedule/passes.h"
#include "schedule/rewrite.h"

namespace lanefold::schedule {
namespace {

using namespace ir;

constexpr int64_t rows_at_once = 8;
constexpr int64_t widest_block = 2048;
constexpr int64_t narrowest_block = 256;
constexpr double bytes_beyond_caches = 24 << 20;
constexpr int64_t widest_narrow_bytes = 1024;
constexpr int64_t most_bands = 16;

// The one inner loop, if only loads precede it and it reads a matrix by columns. Else null.
const Statement* walk_down_columns(const Statement& columns, int& element_bytes) {
    const auto& body = columns.body().statements;
    const auto rows = std::find_if(body.begin(), body.end(),
                                   [](const Statement& s) { return !s.is(Kind::Load); });
    if (rows == body.end() || !is_counted(*rows) || rows->results.empty() || !is_innermost(*rows) ||
        exits_early(*rows))
        return nullptr;
    Dependence is_local(defined_within(columns));
    if (is_local(rows->begin()) || is_local(rows->end()) || contains(rows->body(), Kind::Store))
        return nullptr;
    if (std::any_of(rows->results.begin(), rows->results.end(),
                    [](Value result) { return result.type().is_pointer(); }))
        return nullptr;
    walk(rows->body(), [&](const Statement& load) {
        if (load.is(Kind::Load) &&
            analysis::motion_of(load, columns) == analysis::Motion::Contiguous &&
            analysis::motion_of(load, *rows) == analysis::Motion::Strided) {
            element_bytes += load.array().type().bytes();
        }
    });
    return element_bytes > 0 ? &*rows : nullptr;
}

// The column loop in three parts, with the accumulators of columns [first, end) in buffers.
class Sweeps {
public:
    // The buffers have a row for each band.
    Sweeps(Builder& build, const Statement& columns, const Statement& rows, Value first, Value end,
           int64_t bands, int64_t width)
        : build_(build), columns_(columns), rows_(rows), first_(first), end_(end) {
        Context& context = build.context();
        for (Value result : rows.results) {
            const Value memory = build.allocate(context.i64(bands * width * result.type().bytes()));
            buffers_.push_back(row_major_array(result.type().scalar, memory,
                                               Values{context.i64(bands), context.i64(width)}));
        }
    }

    using Step = std::function<Values(Substitution&, const Values& waiting)>;

    // A loop over the block that repeats the leading loads, and stores what `step` makes of the
    // accumulators.
    void sweep(Value band, const Step& step) {
        loop_like(build_, columns_, first_, end_, {}, [&](Value column, const Values&) {
            Substitution renaming;
            renaming.set(columns_.index(), column);
            for (const Statement* load = columns_.body().statements.data(); load != &rows_; ++load)
                build_.append(clone(*load, renaming));
            const Values next = step(renaming, waiting(band, column));
            for (size_t k = 0; k < next.size(); ++k)
                build_.store(buffers_[k], {band, column - first_}, next[k]);
            return Values{};
        });
    }

    Values waiting(Value band, Value column) {
        Values values;
        for (Value buffer : buffers_)
            values.push_back(build_.load(buffer, {band, column - first_}));
        return values;
    }

    void add_rows(Value band, Value begin, Value end) {
        loop_like(build_, rows_, build_.context().i64(0), ceildiv(end - begin, rows_at_once), {},
                  [&](Value group, const Values&) {
                      const Value top = begin + group * rows_at_once;
                      sweep(band, [&](Substitution& renaming, const Values& sums) {
                          return copy_over(build_, rows_, top, end_of_strip(top, rows_at_once, end),
                                           sums, renaming);
                      });
                      return Values{};
                  });
    }

    // What follows the row loop.
    Values finish(Substitution& renaming, const Values& sums) {
        const auto& body = columns_.body().statements;
        renaming.set(rows_.results, sums);
        for (const Statement* after = &rows_ + 1; after != body.data() + body.size(); ++after)
            build_.append(clone(*after, renaming));
        return {};
    }

private:
    Builder& build_;
    const Statement& columns_;
    const Statement& rows_;
    Value first_;
    Value end_;
    Values buffers_;
};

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
        Sweeps sweeps(build, columns, rows, first, end_of_strip(first, size, columns.end()), 1,
                      widest_block);
        sweeps.sweep(
            zero, [&](Substitution& renaming, const Values&) { return renaming(rows.initial()); });
        sweeps.add_rows(zero, rows.begin(), rows.end());
        sweeps.sweep(zero, [&](Substitution& renaming, const Values& sums) {
            return sweeps.finish(renaming, sums);
        });
        return Values{};
    });
    build.last().marks.threaded = settings.machine.has_threads;
    return {};
}

// The bands depend on the sizes alone, and are merged in order.
Values in_bands(Builder& build, const Statement& columns, const Statement& rows,
                const std::vector<analysis::Fold>& folds, int64_t widest) {
    const Value zero = build.context().i64(0);
    const Value bands = build.context().i64(most_bands);
    const Value height = ceildiv(rows.end() - rows.begin(), most_bands);
    // A spare cache line keeps the threads apart.
    Sweeps sweeps(build, columns, rows, columns.begin(), columns.end(), most_bands, widest + 64);
    loop_like(build, rows, zero, bands, {}, [&](Value band, const Values&) {
        sweeps.sweep(band, [&](Substitution& renaming, Values sums) {
            for (const analysis::Fold& fold : folds)
                sums[fold.accumulator] =
                    fold.start_of_piece(renaming(rows.initial()[fold.accumulator]));
            return sums;
        });
        const Value top = maximum(minimum(rows.begin() + band * height, rows.end()), rows.begin());
        sweeps.add_rows(band, top, end_of_strip(top, height, rows.end()));
        return Values{};
    });
    build.last().marks.threaded = true;
    sweeps.sweep(zero, [&](Substitution& renaming, const Values&) {
        const auto merge = [&](Value band, Values sums) {
            const Values part = sweeps.waiting(band, renaming(columns.index()));
            for (const analysis::Fold& fold : folds)
                sums[fold.accumulator] =
                    binary(fold.op, sums[fold.accumulator], part[fold.accumulator]);
            return sums;
        };
        return sweeps.finish(renaming,
                             loop_like(build, rows, zero, bands, renaming(rows.initial()), merge));
    });
    return {};
}

// All of the loop's accumulators, if each may be computed in pieces. Else none.
std::vector<analysis::Fold> divisible_folds(const Statement& rows,
                                            const target::Settings& settings) {
    std::vector<analysis::Fold> folds = analysis::find_reductions(rows).folds;
    const auto keeps_order = [&](const analysis::Fold& fold) {
        return settings.math == target::MathMode::Reproducible &&
               analysis::changes_rounding(fold, rows);
    };
    if (!settings.machine.has_threads || folds.size() != rows.results.size() ||
        std::any_of(folds.begin(), folds.end(), keeps_order))
        folds.clear();
    return folds;
}

}  // namespace

void stream_rows(Kernel& kernel, const target::Settings& settings) {
    rewrite_loops(
        kernel, Order::OuterFirst,
        [&](Statement& columns, analysis::Facts& facts, Builder& build) -> std::optional<Values> {
            // A matrix that an outer loop reads again is better packed.
            if (has_deep_reuse(columns)) return build.append(columns).results;
            if (!columns.results.empty() || columns.marks != Marks{} || exits_early(columns) ||
                is_innermost(columns))
                return std::nullopt;
            int element_bytes = 0;
            const Statement* rows =
                may_raise(columns) ? nullptr : walk_down_columns(columns, element_bytes);
            bool holds_one = rows != nullptr;
            walk(columns.body(), [&](const Statement& inner) {
                int bytes = 0;
                holds_one =
                    holds_one || (is_counted(inner) && walk_down_columns(inner, bytes) != nullptr);
            });
            if (holds_one && !analysis::Dependences(columns, facts).carried().empty())
                return std::nullopt;
            // A parallel loop further out has the better claim on threads and tiles.
            if (rows == nullptr) return build.append(columns).results;

            const Value width = columns.end() - columns.begin();
            const Value height = rows->end() - rows->begin();
            const Value is_sound = (columns.begin() < columns.end()) & (width > 0) &
                                   (width < max_extent) & (rows->begin() < rows->end()) &
                                   (height > 0) & (height < max_extent);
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
            build.branch(
                is_sound & is_tall & (width <= widest),
                [&] { return in_bands(build, columns, *rows, folds, widest); }, by_columns);
            build.last().rare = true;
            return Values{};
        });
}

}  // namespace lanefold::schedule
