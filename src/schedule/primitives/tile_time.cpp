// tile-time t
//
// A time loop holds sweeps over rows, and each row needs only nearby rows of earlier sweeps.
//
// Several steps are run on a band of rows as a wavefront: each sweep trails the one before by
// a few rows, so a row is reused while it is in cache. Bands are independent because they
// shrink by as many rows at each end with every sweep. A second phase fills the wedges between.
//
//     sweeps |  \  band  /\  band  /\  band  /      (drawn with the first sweep at the top,
//            v   \______/  \______/  \______/        and the wedges between the bands)
#include <algorithm>

#include "schedule/plan/primitive.h"
#include "schedule/sweeps.h"

namespace lanefold::schedule {
namespace {

using namespace ir;

constexpr int64_t most_steps_at_once = 8;
constexpr int64_t most_bands = 16;
constexpr double overhead = 0.875;  // of sweeps that take a row at a time

class TimeTiler {
public:
    TimeTiler(const Sweeps& sweeps, const Model& model, Builder& build)
        : steps_(sweeps.steps),
          sweeps_(steps_.body().statements),
          lags_(sweeps.lags),
          lag_per_step_(sweeps.lag_per_step),
          build_(build),
          zero_(build.context().i64(0)) {
        low_ = sweeps_[0].begin();
        high_ = sweeps_[0].end();
        for (const Statement& sweep : sweeps_) {
            low_ = minimum(low_, sweep.begin());
            high_ = maximum(high_, sweep.end());
        }
        const Value rows = high_ - low_;
        const Value row_bytes = sweeps.row_bytes;
        const Value rows_in_cache = floordiv(model.block_bytes(), maximum(row_bytes, 1));
        const Value most_lag = minimum(rows_in_cache - lag_per_step_, floordiv(rows, 8));
        steps_at_once_ = maximum(minimum(floordiv(most_lag, lag_per_step_), most_steps_at_once), 1);
        bands_ =
            maximum(minimum(floordiv(rows, steps_at_once_ * (2 * lag_per_step_)), most_bands), 1);
        // Data near the size of the cache gains nothing, and too few bands would starve the
        // threads.
        is_worthwhile = (cast(Scalar::F32, rows) * cast(Scalar::F32, row_bytes) >
                         static_cast<double>(model.bytes_that_repay(overhead))) &
                        (bands_ >= model.least(4)) & (low_ > -max_extent) & (high_ < max_extent) &
                        (steps_.begin() > -max_extent) & (steps_.end() < max_extent) &
                        (low_ < high_) & (steps_.begin() < steps_.end());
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
        const Value most_lag = (end_step - first_step) * lag_per_step_;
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
                    for (size_t k = 0; k < sweeps_.size(); ++k) {
                        const Statement& sweep = sweeps_[k];
                        const Value lag = (step - first_step) * lag_per_step_ + lags_[k];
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
                    }
                    return Values{};
                });
        });
    }

    const Statement& steps_;
    const std::vector<Statement>& sweeps_;
    const std::vector<int64_t>& lags_;
    int64_t lag_per_step_;
    Builder& build_;
    Value zero_;
    Value low_;
    Value high_;
    Value steps_at_once_;
    Value bands_;
};

void tile_time(Draft& draft, Words& words) {
    const Label label = words.loop();
    words.end();
    require_one_thread(draft, label);
    Site site(draft, label);
    const Statement& steps = site.loop();
    const std::optional<Sweeps> sweeps = sweeps_of(steps, site.facts);
    require(sweeps.has_value(), "it is not sweeps whose rows each need only nearby rows");
    draft.explain(steps.position,
                  fmt::format("on data much larger than the cache, its {} sweeps are fused, and "
                              "threads take bands of rows through up to {} steps at once",
                              sweeps->count_of_whole_ones, most_steps_at_once));
    site.replace([&](Builder& build) {
        TimeTiler tiler(*sweeps, site.model, build);
        return build_versions(build, steps, tiler.is_worthwhile, [&] { return tiler.build(); });
    });
}

const Primitive tile_time_primitive("tile-time LOOP", tile_time);

}  // namespace

}  // namespace lanefold::schedule
