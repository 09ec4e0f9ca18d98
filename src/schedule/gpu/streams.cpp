// Plans for a band that does little but move memory. A thread runs several iterations side by side,
// since a GPU needs many bytes in flight to reach its bandwidth. Neighbours among them make wide
// accesses. Only threads at an edge of the band test their iterations one by one.
#include "schedule/gpu/streams.h"

#include <fmt/core.h>

#include <algorithm>
#include <bit>

#include "analysis/polynomial.h"
#include "analysis/reuse.h"
#include "schedule/gpu/grid.h"
#include "schedule/gpu/runs.h"
#include "schedule/rewrite.h"

namespace lanefold::schedule::gpu {
namespace {

using namespace ir;
using analysis::Motion;
using analysis::Polynomial;

constexpr int usual_copies = 4;
constexpr int most_operations_of_a_thread = 1024;  // in all the copies of a thread
constexpr int64_t shortest_stream = 1 << 18;       // below this the device needs all its threads
constexpr int64_t most_runs = INT32_MAX;           // along one loop

// What one thread runs.
struct StreamShape {
    int run = 1;   // neighbouring iterations along the lanes
    int runs = 1;  // of those, a group's width apart
    int rows = 1;  // neighbouring iterations of the loop at `row_level`
    size_t row_level = 0;
    int lead = 0;  // the first run starts so far ahead of the loop, which aligns the stores

    int copies() const { return run * runs * rows; }
};

bool only_streams(const Band& band, Work& work) {
    const auto& body = band.back()->body().statements;
    return !may_raise(*band[0]) && std::ranges::all_of(body, &Statement::is_access) &&
           std::ranges::all_of(band, [&](auto* loop) { return work.has_fixed_range(*loop); }) &&
           2 * count_operations(band[0]->body()) <= most_operations_of_a_thread;
}

// As in a stencil.
bool reads_its_neighbours_data(const Band& band, size_t level) {
    DependsOn moves(band[level]->index());
    const auto& body = band.back()->body().statements;
    for (const Statement& a : body) {
        for (const Statement& b : body) {
            if (!a.is(Kind::Load) || !b.is(Kind::Load) ||
                !root_of(address_of(a.array())).is(root_of(address_of(b.array()))) ||
                rank_of(a.array()) != rank_of(b.array()))
                continue;
            for (size_t axis = 0; axis < rank_of(a.array()); ++axis) {
                const Value subscript = a.subscripts()[axis];
                const Polynomial gap =
                    Polynomial::of(subscript) - Polynomial::of(b.subscripts()[axis]);
                if (moves(subscript) && gap.as_constant() == 1) return true;
            }
        }
    }
    return false;
}

// The elements by which a store's first iteration is past a multiple of the run, as far as that
// shows in constants.
int lead_of(const Statement& store, const Statement& loop, int run) {
    Substitution first;
    first.set(loop.index(), loop.begin());
    const int64_t bytes = place_of(clone(store, first)).bytes.constant();
    return static_cast<int>(bytes / store.array().type().bytes() & (run - 1));
}

StreamShape choose_shape(const Band& band, size_t lanes, bool in_runs) {
    std::vector<const Statement*> contiguous;
    for (const Statement& access : band.back()->body().statements) {
        const Motion motion = analysis::motion_of(access, *band[lanes]);
        if (!access.atomic && (motion == Motion::Contiguous || motion == Motion::Skipping))
            contiguous.push_back(&access);
    }
    const int operations = count_operations(band[0]->body());
    StreamShape shape{.run = in_runs && !contiguous.empty() ? run_length(contiguous) : 1};
    for (size_t level = 0; level < band.size(); ++level) {
        if (level == lanes || !reads_its_neighbours_data(band, level)) continue;
        shape.row_level = level;
        shape.rows = usual_copies;
    }
    if (shape.rows == 1) shape.runs = shape.run == 1 ? usual_copies : 2;
    for (int* part : {&shape.runs, &shape.rows, &shape.run}) {
        while (*part > 1 && shape.copies() * operations > most_operations_of_a_thread) *part /= 2;
    }
    const auto store = std::ranges::find(contiguous, Kind::Store, &Statement::kind);
    if (store != contiguous.end()) shape.lead = lead_of(**store, *band[lanes], shape.run);
    return shape;
}

class StreamBuilder {
public:
    StreamBuilder(const Site& site, const Band& band, size_t lanes, const StreamShape& shape)
        : site_(site), build_(site.build), band_(band), lanes_(lanes), shape_(shape) {}

    void build() {
        Values extents = trips_of_each(band_);
        for (size_t level = 0; level < band_.size(); ++level)
            extents[level] = pieces(extents[level] + lead(level), step(level) * steps(level));
        const Grid grid(extents, lanes_, site_.thread_bits());
        width_ = cast(Scalar::U32, grid[lanes_].width);
        build_launch(
            build_, grid.count_groups(build_), site_.gpu().threads, [&](Value group, Value thread) {
                for (const Grid::Place& place : grid.locate(group, thread)) {
                    const size_t level = firsts_.size();
                    const Value span = cast(Scalar::U32, grid[level].width * steps(level));
                    firsts_.push_back(place.group * span + place.thread);
                }
                build_if(build_, is_inside(), [&] { build_inside(); }, [&] { build_edge(); });
            });
    }

private:
    // Along each loop, a thread takes `steps` times `step` neighbours.
    int step(size_t level) const {
        return level == lanes_ ? shape_.run : level == shape_.row_level ? shape_.rows : 1;
    }
    int steps(size_t level) const { return level == lanes_ ? shape_.runs : 1; }
    int lead(size_t level) const { return level == lanes_ ? shape_.lead : 0; }

    Value is_inside() const {
        Value inside = build_.context().boolean(true);
        for (size_t level = 0; level < band_.size(); ++level) {
            const Value whole = floordiv(trips_of(*band_[level]) + lead(level), step(level));
            const Value last = firsts_[level] + width_ * (steps(level) - 1);
            inside =
                inside & ((level == lanes_ ? last : firsts_[level]) < cast(Scalar::U32, whole));
            if (lead(level) > 0) inside = inside & ne(firsts_[level], 0);
        }
        return inside;
    }

    // The copies count along a run first, then over the runs, and then over the rows.
    Values numbers_of(Value copy) const {
        const auto digit = [&](int below, int base) {
            return copy >> std::countr_zero<unsigned>(below) & (base - 1);
        };
        Values numbers;
        for (size_t level = 0; level < band_.size(); ++level) {
            Value number = cast(Scalar::I64, firsts_[level]) * step(level);
            if (level == lanes_) {
                number = number +
                         cast(Scalar::I64, width_) * shape_.run * digit(shape_.run, shape_.runs) +
                         (digit(1, shape_.run) - shape_.lead);
            } else if (level == shape_.row_level) {
                number = number + digit(shape_.run * shape_.runs, shape_.rows);
            }
            numbers.push_back(number);
        }
        return numbers;
    }

    void run_copies(Value first, int count, bool may_be_outside) {
        std::vector<Jam::Copy> copies;
        copies.reserve(count);
        for (int k = 0; k < count; ++k)
            copies.push_back(copy_at(band_, numbers_of(first + k), may_be_outside));
        Jam jam(build_, *band_[0], std::move(copies));
        for (const Statement* statement : statements_of(band_)) jam.run(*statement);
    }

    void build_inside() { run_copies(build_.context().i64(0), shape_.copies(), false); }

    void build_edge() {
        Context& context = build_.context();
        const int at_once = std::min(shape_.copies(), usual_copies);
        Value has_work = context.boolean(true);
        const Values firsts = numbers_of(context.i64(0));
        for (size_t level = 0; level < band_.size(); ++level)
            has_work = has_work & (firsts[level] < trips_of(*band_[level]));
        build_.loop(context.i64(0), select(has_work, context.i64(shape_.copies() / at_once), 0), {},
                    [&](Value trip, const Values&) {
                        run_copies(trip * at_once, at_once, true);
                        return Values{};
                    });
    }

    const Site& site_;
    Builder& build_;
    const Band& band_;
    size_t lanes_;
    StreamShape shape_;
    Values firsts_;  // the thread's first step along each loop, as U32s
    Value width_;
};

}  // namespace

Jam::Copy copy_at(const Band& band, const Values& numbers, bool may_be_outside) {
    Jam::Copy copy{{}, numbers[0].context().boolean(true)};
    for (size_t level = 0; level < band.size(); ++level) {
        Value number = numbers[level];
        if (may_be_outside) {
            number = maximum(minimum(number, trips_of(*band[level]) - 1), 0);
            copy.active = copy.active & eq(number, numbers[level]);
        }
        copy.rename.set(band[level]->index(), band[level]->begin() + number);
    }
    return copy;
}

std::vector<Version> plan_streams(const Site& site, const Band& band) {
    Work work(site.build.context(), *band[0]);
    const Model model = site.model();
    if (!only_streams(band, work)) return {};
    const size_t lanes = lane_axis(band);
    const Value is_large = model.least(shortest_stream) <= iterations_of(band, work);
    if (const std::optional<Version> turn = plan_turn(site, band, lanes))
        return {{is_large & turn->suits, turn->build}};

    const StreamShape wide = choose_shape(band, lanes, model.has_wide_accesses());
    const StreamShape narrow = choose_shape(band, lanes, false);
    site.remark(
        *band[lanes],
        fmt::format("{} iterations in each thread, when there are many{}", wide.copies(),
                    wide.run == 1
                        ? ""
                        : fmt::format("; {} elements in each access, when aligned", wide.run)));
    const Values trips = trips_of_each(band);
    Value suits = is_large & (model.size(32 * usual_copies) <= trips[lanes]);
    for (Value count : trips) suits = suits & (count <= most_runs);
    return {{suits, [&site, &band, lanes, wide, narrow] {
                 const auto in = [&](const StreamShape& shape) {
                     return [&] { StreamBuilder(site, band, lanes, shape).build(); };
                 };
                 wide.run == 1 ? in(narrow)() : build_where_aligned(site, in(wide), in(narrow));
             }}};
}

}  // namespace lanefold::schedule::gpu
