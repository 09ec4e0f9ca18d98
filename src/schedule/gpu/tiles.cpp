// Tiles, for a band in which two loops each leave some of the inner loads unchanged.
//
// A group takes a rectangle of those two loops, and each thread a smaller one, whose iterations it
// jams: a load is then made once for each row or column of it. If a load depends on just one of the
// two loops and on an inner one, the group fetches a few inner iterations of it at a time into
// shared memory, in whichever order coalesces. No sum changes its order.
#include "schedule/gpu/tiles.h"

#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <map>
#include <set>

#include "analysis/divergence.h"
#include "analysis/reuse.h"
#include "schedule/gpu/grid.h"
#include "schedule/gpu/jam.h"
#include "schedule/gpu/runs.h"
#include "schedule/rewrite.h"

namespace lanefold::schedule::gpu {
namespace {

using namespace ir;

constexpr int longest_run = 4;  // a thread's neighbouring iterations, which one wide load serves
constexpr int most_operations_of_a_tile = 4096;
constexpr int most_unrolled_operations = 2048;
constexpr int64_t deepest_stage = 16;
constexpr int64_t sector = 8;  // elements that neighbouring threads fetch along the depth

class TileBuilder {
public:
    // With `has_whole_runs`, both sides are multiples of the longest run.
    TileBuilder(const Site& site, const Tiling& tiling, TileShape shape, bool has_whole_runs)
        : site_(site),
          build_(site.build),
          context_(site.build.context()),
          tiling_(tiling),
          band_(tiling.band),
          shape_(shape),
          has_whole_runs_(has_whole_runs),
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

    void build_within(const TileHost& host) {
        host_ = &host;
        thread_ = host.thread;
        groups_ = host.groups;
        shared_left_ = host.bytes;
        build_group();
    }

    std::set<std::string> staged_arrays;

private:
    // A load that goes through shared memory.
    struct Stage {
        const Statement* load;
        int side;
        bool runs_along_depth;  // its elements are neighbours along the inner loop
        int run;                // or else so many are, along its side
        Value tiles;            // one is read while the other fills
        int64_t first_column = 0;

        Scalar element() const { return in_shared_memory(load->array().type()); }
    };

    int side_of_level(size_t level) const { return level == tiling_.sides[0].level ? 0 : 1; }
    Value first_of(int side) const {
        return groups_[tiling_.sides[side].level] * shape_.width(side);
    }
    Value index_at(int side, Value number) const {
        return tiling_.sides[side].begin + minimum(number, tiling_.sides[side].count - 1);
    }

    // The same for an element of the run that starts at `start`. Its neighbours stay neighbours.
    Value index_at(int side, Value start, int run, int element) const {
        if (!has_whole_runs_) return index_at(side, start + element);
        const Value last = floordiv(tiling_.sides[side].count, run) - 1;
        return tiling_.sides[side].begin + minimum(start, last * run) + element;
    }

    // Shared memory serves a warp fastest if neighbours along both sides share it.
    Value own_place(int side) const {
        if (shape_.threads[0] == 16 && shape_.threads[1] >= 4 && !site_.gpu().is_emulated)
            return side == 0 ? (thread_ >> 1 & 7) | (thread_ >> 2 & 8)
                             : (thread_ & 1) | (thread_ >> 3 & 2) | (thread_ >> 6 << 2);
        return side == 0 ? thread_ & (shape_.threads[0] - 1)
                         : thread_ >> std::countr_zero<unsigned>(shape_.threads[0]);
    }

    int own_run() const { return std::min(longest_run, shape_.copies); }

    // Where one of a thread's copies stands in the group's tile.
    Value place_of(int side, int copy) const {
        const int run = own_run();
        return cast(Scalar::I64, own_place(side)) * run +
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
                const int along = copy_along(side, copy);
                const int element = along % own_run();
                const Value start = first_of(side) + place_of(side, along - element);
                at[side] = index_at(side, start, own_run(), element);
                active =
                    active & (start + (has_whole_runs_ ? 0 : element) < tiling_.sides[side].count);
            }
            if (tiling_.is_triangle) {
                const Value column = at[side_of_level(1)];
                active = active & inside.emplace_back(reaches(
                                      rows.emplace_back(at[side_of_level(0)]), column, column));
            }
            copies.push_back({indices(at), active});
        }
        Jam jam(build_, *band_[0], copies);
        analysis::Divergence by_row(*band_[0]);
        analysis::Divergence by_column(*band_.back());
        jam.extra_gate = [&](const Statement& load, size_t copy) {
            if (is_on_chip(load) && is_overwritten(band_, load)) return copies[copy].active;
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
            if (!load.is(Kind::Load) || !load.gate().is_true()) continue;
            const auto uses = [&](DependsOn on) {
                return std::ranges::any_of(load.operands, std::ref(on));
            };
            const bool is_along_lanes = uses(DependsOn(tiling_.sides[0].loop->index()));
            if (is_overwritten(band_, load) || uses(needs_data) ||
                is_along_lanes == uses(DependsOn(tiling_.sides[1].loop->index())))
                continue;
            const int side = is_along_lanes ? 0 : 1;
            const auto is_contiguous = [&](const Statement& along) {
                return analysis::motion_of(load, along) == analysis::Motion::Contiguous;
            };
            const bool has_runs =
                has_whole_runs_ && !is_contiguous(loop) && is_contiguous(*tiling_.sides[side].loop);
            const int run = std::min(longest_run, widest_run_bytes / load.array().type().bytes());
            stages.push_back({&load, side, is_contiguous(loop), has_runs ? run : 1});
        }
        return stages;
    }

    // Padding keeps a column's elements in different banks, and a row's runs aligned.
    int64_t row_length(const Stage& stage) const {
        return shape_.width(stage.side) + (stage.runs_along_depth || host_ ? longest_run : 0);
    }

    // One run of a tile that a thread fetches.
    struct Part {
        const Stage* stage;
        Value deep;
        Value along;
        Value is_own;  // else the tile has fewer runs than the group has threads
    };

    std::vector<Part> parts_of(const std::vector<Stage>& stages, int64_t depth) const {
        std::vector<Part> parts;
        for (const Stage& stage : stages) {
            const int64_t runs = shape_.width(stage.side) / stage.run;
            const int64_t inner = stage.runs_along_depth ? depth : runs;
            const int64_t outer = stage.runs_along_depth ? runs : depth;
            const int64_t across = std::min<int64_t>(
                {inner, site_.gpu().threads, stage.runs_along_depth ? sector : inner});
            const int64_t down = std::min(outer, site_.gpu().threads / across);
            const Value column = cast(Scalar::I64, thread_ & (across - 1));
            const Value row =
                cast(Scalar::I64, thread_ >> std::countr_zero<uint64_t>(across) & (down - 1));
            const Value is_own =
                across * down < site_.gpu().threads ? thread_ < across * down : Value();
            for (int64_t i = 0; i < outer; i += down) {
                for (int64_t j = 0; j < inner; j += across)
                    parts.push_back(stage.runs_along_depth
                                        ? Part{&stage, column + j, row + i, is_own}
                                        : Part{&stage, row + i, (column + j) * stage.run, is_own});
            }
        }
        return parts;
    }

    // Past the end of the box, or of a loop that `may_end`, the last element is fetched again.
    Values fetch(const Part& part, const Statement& loop, Value first, bool may_end) {
        const Stage& stage = *part.stage;
        const Value deep =
            may_end ? minimum(first + part.deep, trips_of(loop) - 1) : first + part.deep;
        Values fetched;
        for (int k = 0; k < stage.run; ++k) {
            std::array<Value, 2> at;
            at[stage.side] = index_at(stage.side, first_of(stage.side) + part.along, stage.run, k);
            Substitution rename = indices(at);
            rename.set(loop.index(), loop.begin() + deep);
            Statement& load = build_.append(clone(*stage.load, rename));
            if (tiling_.is_triangle && tiling_.sides[stage.side].level == 0) {
                load.operands[1] = has_columns(at[stage.side]);
                load.operands[2] = context_.literal(load.fallback().type(), 0);
            }
            load.in_flight = is_in_flight(stage);
            fetched.push_back(load.results[0]);
        }
        return fetched;
    }

    void publish(const Part& part, Value buffer, const Values& fetched) {
        for (int k = 0; k < part.stage->run; ++k) {
            build_.store(part.stage->tiles,
                         {buffer, part.deep, part.along + (part.stage->first_column + k)},
                         cast(part.stage->element(), fetched[k]), part.is_own);
            build_.last().in_flight = is_in_flight(*part.stage);
        }
    }

    bool is_on_chip(const Statement& load) const { return host_ && host_->is_on_chip(load); }

    bool is_in_flight(const Stage& stage) const {
        return site_.gpu().has_copies_in_flight && stage.load->array().type().bytes() >= 4 &&
               !is_on_chip(*stage.load);
    }

    // Fills one buffer of each stage, and does other work while the loads are on their way.
    void fill(
        const std::vector<Part>& parts, const Statement& loop, Value first, bool may_end,
        Value buffer, const std::function<void()>& meanwhile = [] {}) {
        std::vector<std::pair<const Part*, Values>> held;
        for (const Part& part : parts) {
            const Values fetched = fetch(part, loop, first, may_end);
            is_in_flight(*part.stage) ? publish(part, buffer, fetched)
                                      : void(held.emplace_back(&part, fetched));
        }
        meanwhile();
        for (const auto& [part, fetched] : held) publish(*part, buffer, fetched);
    }

    int64_t shared_bytes(const Stage& stage, int64_t depth) const {
        return 2 * depth * row_length(stage) * Type(stage.element()).bytes();
    }

    // The deepest stage that fits shared memory, and a tenth of the registers, or 0.
    int64_t choose_depth(const std::vector<Stage>& stages) const {
        for (int64_t depth = std::bit_floor<uint32_t>(site_.model().size(deepest_stage));
             depth > 1 && !stages.empty(); depth /= 2) {
            int64_t bytes = 0;
            int64_t words = 0;
            for (const Stage& stage : stages) bytes += shared_bytes(stage, depth);
            for (const Part& part : parts_of(stages, depth))
                words += part.stage->run * Type(part.stage->element()).bytes() / 4;
            if (bytes <= shared_left_ && words <= site_.gpu().registers / 10) return depth;
        }
        return 0;
    }

    // In a host's memory, the stages of one type lie side by side.
    void borrow_memory(std::vector<Stage>& stages, int64_t depth) const {
        std::map<Scalar, int64_t> columns;
        for (Stage& stage : stages) {
            stage.first_column = columns[stage.element()];
            columns[stage.element()] += shape_.width(stage.side);
        }
        for (Stage& stage : stages) {
            const Values extents{context_.i64(2), context_.i64(depth),
                                 context_.i64(columns[stage.element()] + longest_run)};
            stage.tiles = row_major_array(stage.element(), host_->memory(stage.element()), extents);
        }
    }

    void run_in_stages(Jam& jam, const Statement& loop) {
        std::vector<Stage> stages = find_stages(loop);
        const int64_t depth = choose_depth(stages);
        if (depth == 0) return jam.run(loop);
        if (host_) borrow_memory(stages, depth);
        for (Stage& stage : stages) {
            if (host_) break;
            stage.tiles = shared_array(*launch_body_, context_, stage.element(),
                                       {2, depth, row_length(stage)});
            shared_left_ -= shared_bytes(stage, depth);
            staged_arrays.insert(name_of_array(stage.load->array()));
        }
        const auto iteration = [&](Value first, Value buffer, Value deep, const Values& state) {
            std::map<std::pair<const Statement*, int>, Value> read;
            jam.other_source = [&](const Statement& load, size_t copy) {
                const auto stage = std::ranges::find(stages, &load, &Stage::load);
                if (stage == stages.end()) return Value();
                const int along = copy_along(stage->side, copy);
                Value& value = read[{&load, along}];
                if (!value)
                    value = build_.load(
                        stage->tiles,
                        {buffer, deep, place_of(stage->side, along) + stage->first_column});
                return cast(load.array().type().scalar, value);
            };
            Values next = jam.iteration(loop, loop.begin() + first + deep, state);
            jam.other_source = nullptr;
            return next;
        };
        const auto iterations = [&](Value first, Value buffer, Value count, const Values& state) {
            return build_.loop(context_.i64(0), count, state,
                               [&](Value deep, const Values& so_far) {
                                   return iteration(first, buffer, deep, so_far);
                               });
        };
        const bool unrolls =
            count_operations(loop.body()) * shape_.copies * shape_.copies * depth <=
            most_unrolled_operations;

        const std::vector<Part> parts = parts_of(stages, depth);
        const Value zero = context_.i64(0);
        const Value whole = floordiv(trips_of(loop), depth);
        const Value rest = mod(trips_of(loop), depth);
        // The short stage comes first, so that its addresses need no registers during the others.
        const Value one = context_.i64(1);
        build_if(build_, 0 < rest, [&] {
            fill(parts, loop, zero, true, one);
            shared_barrier(build_);
        });
        const Values head = iterations(zero, one, rest, jam.initial_state(loop));
        fill(parts, loop, rest, true, zero);
        const Values state = build_.loop(zero, whole, head, [&](Value number, Values own) {
            const Value first = rest + number * depth;
            const Value next = rest + minimum(number + 1, whole - 1) * depth;
            shared_barrier(build_);
            fill(parts, loop, next, false, ~number & 1, [&] {
                for (int64_t deep = 0; deep < depth && unrolls; ++deep)
                    own = iteration(first, number & 1, context_.i64(deep), own);
                if (!unrolls) own = iterations(first, number & 1, context_.i64(depth), own);
            });
            return own;
        });
        shared_barrier(build_);
        jam.set_results(loop, state);
    }

    const Site& site_;
    Builder& build_;
    Context& context_;
    const Tiling& tiling_;
    const Band& band_;
    TileShape shape_;
    bool has_whole_runs_;
    int64_t shared_left_;
    Value thread_;
    Values groups_;  // the group's place along each level
    Block* launch_body_ = nullptr;
    const TileHost* host_ = nullptr;
};

// Returns the arrays that go through shared memory.
std::set<std::string> build_tiles(const Site& site, const Tiling& tiling, const TileShape& shape) {
    std::set<std::string> staged;
    const auto build = [&](bool has_whole_runs) {
        build_where_aligned(site, [&] {
            TileBuilder builder(site, tiling, shape, has_whole_runs);
            builder.build();
            staged = builder.staged_arrays;
        });
    };
    if (tiling.is_triangle || shape.copies < longest_run || !site.model().has_wide_accesses()) {
        build(false);
    } else {
        build_usually(
            site.build, eq((tiling.sides[0].count | tiling.sides[1].count) & (longest_run - 1), 0),
            [&] { build(true); }, [&] { build(false); });
    }
    return staged;
}

std::string describe(const TileShape& shape, const std::set<std::string>& staged) {
    return fmt::format(
        "when large, in tiles of up to {} x {} with {} x {} in each thread's registers{}{}",
        shape.width(1), shape.width(0), shape.copies, shape.copies,
        staged.empty() ? "" : "; through shared memory: ", fmt::join(staged, ", "));
}

}  // namespace

void build_tile(const Site& site, const Tiling& tiling, const TileShape& shape,
                const TileHost& host) {
    TileBuilder(site, tiling, shape, /*has_whole_runs=*/false).build_within(host);
}

std::vector<Version> plan_tiles(const Site& site, const Band& band) {
    const std::optional<Tiling> tiling = find_tiling(site.build.context(), band);
    if (!tiling) return {};
    const target::Gpu& gpu = site.gpu();
    const int along_lanes = 1 << std::bit_width<unsigned>(gpu.threads) / 2;
    // The accumulators get a third of the registers, so that several groups fit a processor.
    const auto fits = [&](int copies) {
        return copies <= (gpu.is_emulated ? 4 : 8) &&
               copies * copies * tiling->operations <= most_operations_of_a_tile &&
               (copies == 2 || 2 * copies * tiling->loads <= gpu.registers) &&
               3 * copies * copies * tiling->carried_words <= gpu.registers;
    };
    std::vector<Version> versions;
    for (int copies = 2; fits(copies); copies *= 2) {
        const TileShape shape{{along_lanes, gpu.threads / along_lanes}, copies};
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
            copies == 2
                ? 1
                : static_cast<double>(site.model().least(gpu.is_emulated ? 4 : gpu.processors));
        versions.push_back({suits & (fewest_groups <= groups),
                            [&site, tiling, shape, is_largest = !fits(2 * copies)] {
                                std::set<std::string> staged = build_tiles(site, *tiling, shape);
                                if (is_largest)
                                    site.remark(*tiling->band[0], describe(shape, staged));
                            }});
    }
    return versions;
}

}  // namespace lanefold::schedule::gpu
