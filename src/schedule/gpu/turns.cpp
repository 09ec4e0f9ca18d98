// An array that is contiguous across the lanes' direction is read along its own rows, and turned in
// shared memory.
#include <fmt/core.h>

#include <algorithm>
#include <bit>

#include "analysis/reuse.h"
#include "schedule/gpu/grid.h"
#include "schedule/gpu/independence.h"
#include "schedule/gpu/runs.h"
#include "schedule/gpu/streams.h"
#include "schedule/rewrite.h"

namespace lanefold::schedule::gpu {
namespace {

using namespace ir;

constexpr int line = 32;  // elements that neighbouring threads cover, one for each bank
constexpr int longest_turn_run = 4;
constexpr int most_operations_in_large_tiles = 32;

struct Turn {
    size_t lanes;
    size_t across = 0;  // the level along which the loads are contiguous
    std::vector<const Statement*> loads;
    int side = line;
};

// The spare element in each row puts a column's elements in different banks.
int tile_bytes(const Statement& load, int side) {
    return side * (side + 1) * Type(in_shared_memory(load.array().type())).bytes();
}

Turn find_turn(const Band& band, size_t lanes, const target::Gpu& gpu) {
    ValueSet data = defined_within(*band[0]);
    for (const Statement* loop : band) data.erase(loop->index());
    DependsOn needs_data(data);
    Turn turn{lanes};
    int bytes = 0;
    for (const Statement& load : band.back()->body().statements) {
        const auto conflicts = [&](const Statement* other) { return may_conflict(load, *other); };
        if (!load.is(Kind::Load) || !load.gate().is_true() ||
            std::ranges::any_of(load.operands, std::ref(needs_data)) ||
            analysis::motion_of(load, *band[lanes]) != analysis::Motion::Strided ||
            std::ranges::any_of(statements_of(band), conflicts))
            continue;
        for (size_t level = 0; level < band.size(); ++level) {
            if (analysis::motion_of(load, *band[level]) != analysis::Motion::Contiguous ||
                (!turn.loads.empty() && level != turn.across))
                continue;
            bytes += tile_bytes(load, line);
            if (bytes <= gpu.shared_bytes) turn.loads.push_back(&load);
            turn.across = level;
            break;
        }
    }
    if (8 * bytes <= gpu.shared_bytes && !gpu.is_emulated &&
        count_operations(band[0]->body()) <= most_operations_in_large_tiles)
        turn.side = 2 * line;
    return turn;
}

class TurnBuilder {
public:
    TurnBuilder(const Site& site, const Band& band, const Turn& turn, int run)
        : build_(site.build),
          band_(band),
          turn_(turn),
          run_(run),
          rows_at_once_(std::min(turn.side, site.gpu().threads * run / line)) {}

    void build() {
        Context& context = build_.context();
        const Values trips = trips_of_each(band_);
        Values extents = trips;
        for (size_t level : {turn_.lanes, turn_.across})
            extents[level] = pieces(extents[level], turn_.side);
        const Grid grid(extents, turn_.lanes, context.i64(0));
        const int threads = rows_at_once_ * line / run_;
        build_launch(build_, grid.count_groups(build_), threads, [&](Value group, Value thread) {
            const std::vector<Grid::Place> places = grid.locate(group, thread);
            for (const Grid::Place& place : places) corner_.push_back(place.group);
            Value is_whole = context.boolean(true);
            for (size_t level : {turn_.lanes, turn_.across})
                is_whole = is_whole &
                           (corner_[level] < cast(Scalar::U32, floordiv(trips[level], turn_.side)));
            row_ = thread >> std::countr_zero<unsigned>(line / run_);
            column_ = (thread & (line / run_ - 1)) * run_;
            for (const Statement* load : turn_.loads)
                tiles_[load] =
                    shared_array(build_.block(), context, in_shared_memory(load->array().type()),
                                 {turn_.side, turn_.side + 1});
            build_if(build_, is_whole, [&] { build_tile(false); }, [&] { build_tile(true); });
        });
    }

private:
    // A thread's elements, as distances from its first.
    struct Spot {
        int row;
        int column;
    };

    std::vector<Spot> spots() const {
        std::vector<Spot> all;
        for (int row = 0; row < turn_.side; row += rows_at_once_) {
            for (int first = 0; first < turn_.side; first += line) {
                for (int k = 0; k < run_; ++k) all.push_back({row, first + k});
            }
        }
        return all;
    }

    Values in_tile(Spot spot) const {
        return {cast(Scalar::I64, row_) + spot.row, cast(Scalar::I64, column_) + spot.column};
    }

    // The tile's rows are numbered along `down`, and its columns along `along`.
    Jam::Copy copy_of(Spot spot, size_t down, size_t along, bool is_at_edge) const {
        Values numbers;
        for (Value place : corner_) numbers.push_back(cast(Scalar::I64, place));
        numbers[down] = cast(Scalar::I64, corner_[down] * turn_.side + row_) + spot.row;
        numbers[along] = cast(Scalar::I64, corner_[along] * turn_.side + column_) + spot.column;
        return copy_at(band_, numbers, is_at_edge);
    }

    void build_tile(bool is_at_edge) {
        const std::vector<Spot> all = spots();
        for (const Statement* load : turn_.loads) {
            Values fetched;
            for (Spot spot : all) {
                Substitution rename = copy_of(spot, turn_.lanes, turn_.across, is_at_edge).rename;
                fetched.push_back(build_.append(clone(*load, rename)).results[0]);
            }
            for (size_t k = 0; k < all.size(); ++k)
                build_.store(tiles_[load], in_tile(all[k]),
                             cast(in_shared_memory(load->array().type()), fetched[k]));
        }
        shared_barrier(build_);

        std::vector<Jam::Copy> copies;
        copies.reserve(all.size());
        for (Spot spot : all)
            copies.push_back(copy_of(spot, turn_.across, turn_.lanes, is_at_edge));
        Jam jam(build_, *band_[0], std::move(copies));
        jam.other_source = [&](const Statement& load, size_t copy) {
            if (!tiles_.contains(&load)) return Value();
            const Values at = in_tile(all[copy]);
            return cast(load.array().type().scalar, build_.load(tiles_[&load], {at[1], at[0]}));
        };
        for (const Statement* statement : statements_of(band_)) jam.run(*statement);
    }

    Builder& build_;
    const Band& band_;
    const Turn& turn_;
    int run_;
    int rows_at_once_;
    Values corner_;  // the group's place along each level, as U32s
    Value row_;
    Value column_;
    std::unordered_map<const Statement*, Value> tiles_;
};

}  // namespace

std::optional<Version> plan_turn(const Site& site, const Band& band, size_t lanes) {
    const Turn turn = find_turn(band, lanes, site.gpu());
    if (turn.loads.empty() || site.gpu().threads < line) return std::nullopt;
    for (const Statement* load : turn.loads)
        site.remark(*band[lanes], fmt::format("when large, {} is turned in shared memory",
                                              name_of_array(load->array())));
    const Values trips = trips_of_each(band);
    Value suits = site.build.context().boolean(true);
    for (size_t level : {lanes, turn.across})
        suits = suits & (site.model().size(line) <= trips[level]) & (trips[level] <= INT32_MAX);
    const int run = site.model().has_wide_accesses()
                        ? std::min(longest_turn_run, run_length(statements_of(band)))
                        : 1;
    return Version{suits, [&site, &band, turn, run] {
                       const auto in_runs_of = [&](int length) {
                           return [&, length] { TurnBuilder(site, band, turn, length).build(); };
                       };
                       run == 1 ? in_runs_of(1)()
                                : build_where_aligned(site, in_runs_of(run), in_runs_of(1));
                   }};
}

}  // namespace lanefold::schedule::gpu
