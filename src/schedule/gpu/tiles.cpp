// Tiles, for a band in which two loops each leave some of the inner loads unchanged.
//
// A group takes a rectangle of those two loops, and each thread a smaller one, whose iterations it
// jams: a load is then made once for each row or column of it. If a load depends on just one of the
// two loops and on an inner one, the group fetches a few inner iterations of it at a time into
// shared memory, in whichever order coalesces. No sum changes its order.
#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <map>
#include <set>

#include "analysis/divergence.h"
#include "analysis/reuse.h"
#include "schedule/gpu/grid.h"
#include "schedule/gpu/independence.h"
#include "schedule/gpu/jam.h"
#include "schedule/gpu/plans.h"
#include "schedule/gpu/tiling.h"
#include "schedule/rewrite.h"

namespace lanefold::schedule::gpu {
namespace {

using namespace ir;

constexpr int run_length = 4;  // a thread's neighbouring iterations, which one wide load serves
constexpr int most_operations = 4096;
constexpr int most_unrolled_operations = 2048;
constexpr int64_t deepest_stage = 16;
constexpr int most_prefetched = 24;  // values that a thread holds for the next stage

struct Shape {
    std::array<int, 2> threads;
    int copies;  // of one thread, along each side

    int width(int side) const { return threads[side] * copies; }
};

class TileBuilder {
public:
    TileBuilder(const Site& site, const Tiling& tiling, Shape shape)
        : site_(site),
          build_(site.build),
          context_(site.build.context()),
          tiling_(tiling),
          band_(tiling.band),
          shape_(shape),
          shared_left_(site.gpu().shared_bytes) {}

    void build() {
        Values counts;
        for (const Statement* loop : band_) counts.push_back(trips_of(*loop));
        for (int side = 0; side < 2; ++side)
            counts[tiling_.sides[side].level] =
                pieces(tiling_.sides[side].count, shape_.width(side));
        const Grid grid(counts, tiling_.sides[0].level, context_.i64(0));
        build_launch(build_, grid.count_groups(build_), site_.gpu().threads,
                     [&](Value group, Value thread) {
                         thread_ = thread;
                         launch_body_ = &build_.block();
                         for (const Grid::Place& place : grid.locate(group, thread))
                             groups_.push_back(cast(Scalar::I64, place.group));
                         if (!tiling_.is_triangle) return build_group();
                         build_if(build_, has_work(), [&] { build_group(); });
                     });
    }

    std::set<std::string> staged_arrays;

private:
    // A load that goes through shared memory.
    struct Stage {
        const Statement* load;
        int side;
        bool runs_along_depth;  // its elements are neighbours along the inner loop
        Value tile;
    };

    int side_of_level(size_t level) const { return level == tiling_.sides[0].level ? 0 : 1; }
    Value first_of(int side) const {
        return groups_[tiling_.sides[side].level] * shape_.width(side);
    }
    Value index_at(int side, Value number) const {
        return tiling_.sides[side].begin + minimum(number, tiling_.sides[side].count - 1);
    }

    // Where one of a thread's copies stands in the group's tile.
    Value place_of(int side, int copy) const {
        const int run = std::min(run_length, shape_.copies);
        const Value own = side == 0 ? thread_ & (shape_.threads[0] - 1)
                                    : thread_ >> std::countr_zero<unsigned>(shape_.threads[0]);
        return cast(Scalar::I64, own) * run +
               (copy / run * run * shape_.threads[side] + copy % run);
    }
    int copy_along(int side, size_t copy) const {
        return static_cast<int>(side == 0 ? copy % shape_.copies : copy / shape_.copies);
    }

    Substitution indices(std::array<Value, 2> tiled) const {
        Substitution rename;
        for (size_t level = 0; level < band_.size(); ++level)
            rename.set(band_[level]->index(), band_[level]->begin() + groups_[level]);
        for (int side = 0; side < 2; ++side) {
            if (tiled[side]) rename.set(tiling_.sides[side].loop->index(), tiled[side]);
        }
        return rename;
    }

    // In a triangle: whether the row has any of the columns from `first` to `last`.
    Value reaches(Value row, Value first, Value last) const {
        Substitution rename;
        rename.set(band_[0]->index(), row);
        return (rename(band_[1]->begin()) <= last) & (first < rename(band_[1]->end()));
    }
    Value has_columns(Value row) const {
        const Side& columns = tiling_.sides[side_of_level(1)];
        return reaches(row, columns.begin, columns.begin + columns.count - 1);
    }
    Value has_work() const {
        const auto corner = [&](size_t level, bool is_last) {
            const int side = side_of_level(level);
            return index_at(side, first_of(side) + (is_last ? shape_.width(side) - 1 : 0));
        };
        return reaches(corner(0, false), corner(1, false), corner(1, true)) |
               reaches(corner(0, true), corner(1, false), corner(1, true));
    }

    void build_group() {
        std::vector<Jam::Copy> copies;
        Values rows;
        Values inside;
        for (int copy = 0; copy < shape_.copies * shape_.copies; ++copy) {
            std::array<Value, 2> at;
            Value active = context_.boolean(true);
            for (int side = 0; side < 2; ++side) {
                const Value number = first_of(side) + place_of(side, copy_along(side, copy));
                at[side] = index_at(side, number);
                active = active & (number < tiling_.sides[side].count);
            }
            if (tiling_.is_triangle) {
                const Value column = at[side_of_level(1)];
                active = active & inside.emplace_back(reaches(
                                      rows.emplace_back(at[side_of_level(0)]), column, column));
            }
            copies.push_back({indices(at), active});
        }
        Jam jam(build_, *band_[0], std::move(copies));
        analysis::Divergence by_row(*band_[0]);
        analysis::Divergence by_column(*band_.back());
        jam.extra_gate = [&](const Statement& load, size_t copy) {
            if (!tiling_.is_triangle || !by_row.varies(load.operands)) return Value();
            return by_column.varies(load.operands) ? inside[copy] : has_columns(rows[copy]);
        };
        for (const Statement* statement : statements_of(band_)) {
            const bool may_stage = jam.can_merge(*statement) && statement->step().as_integer() == 1;
            may_stage ? run_in_stages(jam, *statement) : jam.run(*statement);
        }
    }

    std::vector<Stage> find_stages(const Statement& loop) const {
        ValueSet unknown = defined_within(*band_[0]);
        unknown.erase(loop.index());
        for (const Statement* level : band_) unknown.erase(level->index());
        DependsOn needs_data(unknown);
        std::vector<Stage> stages;
        for (const Statement& load : loop.body().statements) {
            if (!load.is(Kind::Load) || !load.gate().is_true() || load.array().type().bits() < 32)
                continue;
            const auto uses = [&](DependsOn on) {
                return std::ranges::any_of(load.operands, std::ref(on));
            };
            const bool is_along_lanes = uses(DependsOn(tiling_.sides[0].loop->index()));
            bool is_written = false;
            walk(band_[0]->body(), [&](const Statement& other) {
                is_written |= other.is_access() && may_conflict(load, other);
            });
            if (is_written || uses(needs_data) ||
                is_along_lanes == uses(DependsOn(tiling_.sides[1].loop->index())))
                continue;
            stages.push_back({&load, is_along_lanes ? 0 : 1,
                              analysis::motion_of(load, loop) == analysis::Motion::Contiguous});
        }
        return stages;
    }

    // Padding keeps a column's elements in different banks, and a row's runs aligned.
    int64_t row_length(const Stage& stage) const {
        return shape_.width(stage.side) + (stage.runs_along_depth ? run_length : 0);
    }
    int64_t parts_of(const Stage& stage, int64_t depth) const {
        return (depth * shape_.width(stage.side) - 1) / site_.gpu().threads + 1;
    }

    // Which element of its tile a thread fetches: along the inner loop, and along the side.
    std::pair<Value, Value> element_of(const Stage& stage, int64_t depth, int64_t part) const {
        const int64_t width = shape_.width(stage.side);
        const int64_t fast = stage.runs_along_depth ? depth : width;
        const int64_t threads = std::min<int64_t>(site_.gpu().threads, depth * width);
        const Value own = thread_ & (threads - 1);
        const Value inner = cast(Scalar::I64, own & (fast - 1)) + part * threads % fast;
        const Value outer =
            cast(Scalar::I64, own >> std::countr_zero<uint64_t>(fast)) + part * threads / fast;
        return stage.runs_along_depth ? std::pair(inner, outer) : std::pair(outer, inner);
    }

    // Past the end of the loop or of the box, the last element is fetched again.
    Values fetch(const std::vector<Stage>& stages, const Statement& loop, int64_t depth,
                 Value first) {
        Values fetched;
        for (const Stage& stage : stages) {
            for (int64_t part = 0; part < parts_of(stage, depth); ++part) {
                const auto [deep, along] = element_of(stage, depth, part);
                std::array<Value, 2> at;
                at[stage.side] = index_at(stage.side, first_of(stage.side) + along);
                Substitution rename = indices(at);
                rename.set(loop.index(), loop.begin() + minimum(first + deep, trips_of(loop) - 1));
                Statement& load = build_.append(clone(*stage.load, rename));
                if (tiling_.is_triangle && tiling_.sides[stage.side].level == 0)
                    load.operands[1] = has_columns(at[stage.side]);
                fetched.push_back(load.results[0]);
            }
        }
        return fetched;
    }

    void publish(const std::vector<Stage>& stages, int64_t depth, std::span<const Value> fetched) {
        auto next = fetched.begin();
        for (const Stage& stage : stages) {
            for (int64_t part = 0; part < parts_of(stage, depth); ++part) {
                const auto [deep, along] = element_of(stage, depth, part);
                build_.store(stage.tile, {deep, along}, *next++,
                             thread_ < depth * shape_.width(stage.side));
            }
        }
        shared_barrier(build_);
    }

    // The deepest stage that fits shared memory and registers, or 0.
    int64_t choose_depth(const std::vector<Stage>& stages) const {
        for (int64_t depth = std::bit_floor<uint32_t>(site_.model().size(deepest_stage));
             depth > 1 && !stages.empty(); depth /= 2) {
            int64_t bytes = 0;
            int64_t words = 0;
            for (const Stage& stage : stages) {
                bytes += depth * row_length(stage) * stage.load->array().type().bytes();
                words += parts_of(stage, depth) * stage.load->array().type().bytes() / 4;
            }
            if (bytes <= shared_left_ && words <= most_prefetched) return depth;
        }
        return 0;
    }

    // While it computes one stage, a thread already holds its part of the next.
    void run_in_stages(Jam& jam, const Statement& loop) {
        std::vector<Stage> stages = find_stages(loop);
        const int64_t depth = choose_depth(stages);
        if (depth == 0) return jam.run(loop);
        for (Stage& stage : stages) {
            const Type type = stage.load->array().type();
            stage.tile =
                shared_array(*launch_body_, context_, type.scalar, {depth, row_length(stage)});
            shared_left_ -= depth * row_length(stage) * type.bytes();
            staged_arrays.insert(name_of_array(stage.load->array()));
        }
        const auto iteration = [&](Value first, Value deep, const Values& state) {
            std::map<std::pair<const Statement*, int>, Value> read;
            jam.other_source = [&](const Statement& load, size_t copy) {
                const auto stage = std::ranges::find(stages, &load, &Stage::load);
                if (stage == stages.end()) return Value();
                Value& value = read[{&load, copy_along(stage->side, copy)}];
                if (!value)
                    value = build_.load(
                        stage->tile, {deep, place_of(stage->side, copy_along(stage->side, copy))});
                return value;
            };
            Values next = jam.iteration(loop, loop.begin() + first + deep, state);
            jam.other_source = nullptr;
            return next;
        };
        const auto iterations = [&](Value first, Value count, const Values& state) {
            return build_.loop(
                context_.i64(0), count, state,
                [&](Value deep, const Values& so_far) { return iteration(first, deep, so_far); });
        };
        const bool unrolls =
            count_operations(loop.body()) * shape_.copies * shape_.copies * depth <=
            most_unrolled_operations;

        Values state = jam.initial_state(loop);
        const size_t carried = state.size();
        const auto with = [](Values values, const Values& more) {
            return values.insert(values.end(), more.begin(), more.end()), values;
        };
        const Value whole_stages = floordiv(trips_of(loop), depth);
        state = build_.loop(
            context_.i64(0), whole_stages, with(state, fetch(stages, loop, depth, context_.i64(0))),
            [&](Value number, Values own) {
                publish(stages, depth, std::span(own).subspan(carried));
                const Values ahead = fetch(stages, loop, depth, (number + 1) * depth);
                own.resize(carried);
                for (int64_t deep = 0; deep < depth && unrolls; ++deep)
                    own = iteration(number * depth, context_.i64(deep), own);
                if (!unrolls) own = iterations(number * depth, context_.i64(depth), own);
                shared_barrier(build_);
                return with(own, ahead);
            });
        publish(stages, depth, std::span(state).subspan(carried));
        state.resize(carried);
        jam.set_results(loop, iterations(whole_stages * depth, mod(trips_of(loop), depth), state));
    }

    const Site& site_;
    Builder& build_;
    Context& context_;
    const Tiling& tiling_;
    const Band& band_;
    Shape shape_;
    int64_t shared_left_;
    Value thread_;
    Values groups_;  // the group's place along each level
    Block* launch_body_ = nullptr;
};

std::string describe(const Shape& shape, const std::set<std::string>& staged) {
    return fmt::format(
        "when large, in tiles of up to {} x {} with {} x {} in each thread's registers{}{}",
        shape.width(1), shape.width(0), shape.copies, shape.copies,
        staged.empty() ? "" : "; through shared memory: ", fmt::join(staged, ", "));
}

}  // namespace

std::vector<Version> plan_tiles(const Site& site, const Band& band) {
    const std::optional<Tiling> tiling = find_tiling(site.build.context(), band);
    if (!tiling) return {};
    const target::Gpu& gpu = site.gpu();
    const int along_lanes = 1 << std::bit_width<unsigned>(gpu.threads) / 2;
    // The accumulators get a third of the registers, so that several groups fit a processor.
    const auto fits = [&](int copies) {
        return copies <= (gpu.is_emulated ? 4 : 8) &&
               copies * copies * tiling->operations <= most_operations &&
               3 * copies * copies * tiling->carried_words <= gpu.registers;
    };
    std::vector<Version> versions;
    for (int copies = 2; fits(copies); copies *= 2) {
        const Shape shape{{along_lanes, gpu.threads / along_lanes}, copies};
        Value suits = 0 < tiling->depth;
        Value groups = site.build.context().real(Scalar::F64, 1);
        for (const Statement* loop : band) {
            if (loop == tiling->sides[0].loop || loop == tiling->sides[1].loop) continue;
            groups = groups * cast(Scalar::F64, trips_of(*loop));
        }
        for (int side = 0; side < 2; ++side) {
            const Value count = tiling->sides[side].count;
            groups = groups * cast(Scalar::F64, pieces(count, shape.width(side)));
            suits = suits & (site.model().size(shape.width(side) * 3 / 4) <= count);
        }
        // A larger tile must leave groups enough to fill the device.
        const double fewest_groups =
            copies == 2 ? 1 : static_cast<double>(site.model().least(gpu.is_emulated ? 4 : 128));
        versions.push_back({suits & (fewest_groups <= groups),
                            [&site, tiling, shape, is_largest = !fits(2 * copies)] {
                                TileBuilder builder(site, *tiling, shape);
                                builder.build();
                                if (is_largest)
                                    site.remark(*tiling->band[0],
                                                describe(shape, builder.staged_arrays));
                            }});
    }
    return versions;
}

}  // namespace lanefold::schedule::gpu
