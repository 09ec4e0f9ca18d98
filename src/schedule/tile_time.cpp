// A time loop holds sweeps over rows, and each row needs only nearby rows of earlier sweeps.
//
// Several steps are run on a band of rows as a wavefront: each sweep trails the one before by
// `reach` rows, so a row is reused while it is in cache. Bands are independent because they
// shrink by `reach` rows at each end with every sweep. A second phase fills the wedges between.
//
//     sweeps |  \  band  /\  band  /\  band  /      (drawn with the first sweep at the top,
//            v   \______/  \______/  \______/        and the wedges between the bands)
#include <fmt/core.h>

#include <algorithm>

#include "analysis/dependence.h"
#include "analysis/reuse.h"
#include "schedule/passes.h"
#include "schedule/rewrite.h"

namespace lanefold::schedule {
namespace {

using namespace ir;

constexpr int64_t longest_reach = 4;
constexpr int64_t most_steps_at_once = 8;
constexpr int64_t most_bands = 16;
constexpr size_t most_sweeps = 8;

bool is_sweep(const Statement& statement, Dependence& is_local) {
    return is_counted(statement) && statement.results.empty() && statement.marks == Marks{} &&
           !is_innermost(statement) && !exits_early(statement) && !has_deep_reuse(statement) &&
           !is_local(statement.begin()) && !is_local(statement.end());
}

// How many rows away, at most, a sweep touches what another does.
std::optional<int64_t> reach_of(const Statement& steps, analysis::Facts& facts) {
    analysis::Dependences dependences(steps, facts);
    const analysis::Facts::Scope scope(facts);
    facts.enter(steps);
    int64_t reach = 1;
    for (const Statement& a : steps.body().statements) {
        if (!analysis::Dependences(a, facts).carried().empty()) return std::nullopt;
        for (const Statement& b : steps.body().statements) {
            while (dependences.reaches_beyond(a, b, reach)) {
                if (++reach > longest_reach) return std::nullopt;
            }
        }
    }
    return reach;
}

// The bytes that one row covers, over all arrays. Null unless every store moves by whole rows.
Value bytes_per_row(const Statement& steps) {
    Value bytes = steps.index().context().i64(0);
    ValueSet counted;
    bool is_by_rows = true;
    for (const Statement& sweep : steps.body().statements) {
        Dependence moves(sweep.index());
        walk(sweep.body(), [&](const Statement& access) {
            if (!access.is_access()) return;
            const auto subscripts = access.subscripts();
            const auto axis = std::find_if(subscripts.begin(), subscripts.end(), std::ref(moves)) -
                              subscripts.begin();
            if (axis == std::ssize(subscripts)) return;
            is_by_rows &= !access.is(Kind::Store) || axis != analysis::unit_axis(access.array());
            if (counted.insert(access.array()).second)
                bytes = bytes + abs(strides_of(access.array())[axis]);
        });
    }
    return is_by_rows && !Dependence(defined_within(steps))(bytes) ? bytes : Value();
}

class TimeTiler {
public:
    TimeTiler(const Statement& steps, int64_t reach, Value row_bytes,
              const target::Settings& settings, Builder& build)
        : steps_(steps),
          sweeps_(steps.body().statements),
          reach_(reach),
          build_(build),
          zero_(build.context().i64(0)) {
        low_ = sweeps_[0].begin();
        high_ = sweeps_[0].end();
        for (const Statement& sweep : sweeps_) {
            low_ = minimum(low_, sweep.begin());
            high_ = maximum(high_, sweep.end());
        }
        const Value rows = high_ - low_;
        const int64_t lag_per_step = std::ssize(sweeps_) * reach;
        const int64_t cache = settings.eager_schedule ? 0 : settings.machine.l2_bytes;
        const Value rows_in_cache = floordiv(settings.machine.l2_bytes / 2, maximum(row_bytes, 1));
        const Value most_lag = minimum(rows_in_cache - 2 * reach, floordiv(rows, 8));
        steps_at_once_ = maximum(minimum(floordiv(most_lag, lag_per_step), most_steps_at_once), 1);
        bands_ =
            maximum(minimum(floordiv(rows, steps_at_once_ * (2 * lag_per_step)), most_bands), 1);
        // Data near the size of the cache gains nothing, and too few bands would starve the
        // threads.
        is_worthwhile = (cast(Scalar::F32, rows) * cast(Scalar::F32, row_bytes) > 8.0 * cache) &
                        (bands_ >= (settings.eager_schedule ? 1 : 4)) & (low_ > -max_extent) &
                        (high_ < max_extent) & (steps.begin() > -max_extent) &
                        (steps.end() < max_extent) & (low_ < high_) & (steps.begin() < steps.end());
    }

    Values build() {
        const Value rounds = ceildiv(steps_.end() - steps_.begin(), steps_at_once_);
        return loop_like(build_, steps_, zero_, rounds * 2, {}, [&](Value phase, const Values&) {
            const Value first_step = steps_.begin() + floordiv(phase, 2) * steps_at_once_;
            const Value end_step = minimum(first_step + steps_at_once_, steps_.end());
            const Value is_wedge = eq(mod(phase, 2), 1);
            loop_like(build_, steps_, cast(Scalar::I64, is_wedge), bands_, {},
                      [&](Value band, const Values&) {
                          return wavefront(first_step, end_step, band, is_wedge);
                      });
            build_.last().marks.threaded = true;
            return Values{};
        });
    }

    Value is_worthwhile;

private:
    Values wavefront(Value first_step, Value end_step, Value band, Value is_wedge) {
        const auto border = [&](Value number) {
            return low_ + floordiv(high_ - low_, bands_) * number;
        };
        const Value most_lag = (end_step - first_step) * (std::ssize(sweeps_) * reach_);
        // The outer edges start far enough out never to shrink into the rows.
        const Value top = select(eq(band, 0), low_ - most_lag, border(band));
        const Value bottom =
            select(is_wedge, top, select(eq(band + 1, bands_), high_ + most_lag, border(band + 1)));
        const Value shrink = select(is_wedge, zero_ - 1, zero_ + 1);
        const Value last_front = select(is_wedge, bottom + most_lag * 2, bottom);
        return loop_like(build_, steps_, top, last_front, {}, [&](Value front, const Values&) {
            return loop_like(
                build_, steps_, maximum(first_step, steps_.begin()), end_step, {},
                [&](Value step, const Values&) {
                    Value lag = (step - first_step) * (std::ssize(sweeps_) * reach_);
                    for (const Statement& sweep : sweeps_) {
                        const Value row = front - lag;
                        const Value in_band =
                            (top + shrink * lag <= row) & (row < bottom - shrink * lag);
                        build_.branch(in_band & (sweep.begin() <= row) & (row < sweep.end()),
                                      [&] {
                                          Substitution renaming;
                                          renaming.set(steps_.index(), step);
                                          renaming.set(sweep.index(), row);
                                          return splice(sweep.body(), renaming, build_.block());
                                      },
                                      {});
                        lag = lag + reach_;
                    }
                    return Values{};
                });
        });
    }

    const Statement& steps_;
    const std::vector<Statement>& sweeps_;
    int64_t reach_;
    Builder& build_;
    Value zero_;
    Value low_;
    Value high_;
    Value steps_at_once_;
    Value bands_;
};

}  // namespace

void tile_time(Kernel& kernel, const target::Settings& settings) {
    if (!settings.machine.has_threads) return;
    rewrite_loops(
        kernel, Order::OuterFirst,
        [&](Statement& steps, analysis::Facts& facts, Builder& build) -> std::optional<Values> {
            const auto& sweeps = steps.body().statements;
            if (sweeps.size() < 2 || sweeps.size() > most_sweeps || !steps.results.empty() ||
                steps.marks != Marks{} || has_ordered_effects(steps))
                return std::nullopt;
            Dependence is_local(defined_within(steps));
            if (!std::all_of(sweeps.begin(), sweeps.end(),
                             [&](const Statement& sweep) { return is_sweep(sweep, is_local); }))
                return std::nullopt;
            // A loop whose own iterations are independent is better threaded as it is.
            const Value row_bytes = bytes_per_row(steps);
            if (!row_bytes || analysis::Dependences(steps, facts).carried().empty())
                return std::nullopt;
            const std::optional<int64_t> reach = reach_of(steps, facts);
            if (!reach) return std::nullopt;
            kernel.remarks.push_back(
                {steps.position,
                 fmt::format("on data much larger than the cache, its {} sweeps are fused, and "
                             "threads take bands of rows through up to {} steps at once",
                             sweeps.size(), most_steps_at_once)});
            TimeTiler tiler(steps, *reach, row_bytes, settings, build);
            return build_versions(build, steps, tiler.is_worthwhile, [&] { return tiler.build(); });
        });
}

}  // namespace lanefold::schedule
