// Plans for a band that does little but move memory. A thread runs four iterations side by side,
// since a GPU needs that many loads in flight to reach its bandwidth. An array that is contiguous
// across the lanes' direction is read along its own rows, and turned in shared memory.
#include <fmt/core.h>

#include <algorithm>
#include <bit>

#include "analysis/reuse.h"
#include "schedule/gpu/grid.h"
#include "schedule/gpu/independence.h"
#include "schedule/gpu/jam.h"
#include "schedule/gpu/plans.h"
#include "schedule/rewrite.h"
#include "schedule/summary/work.h"

namespace lanefold::schedule::gpu {
namespace {

using namespace ir;

constexpr int copies = 4;
constexpr int most_operations = 64;
constexpr int64_t fewest_iterations =
    1 << 18;  // below this the device needs all the threads it can get
constexpr int tile_side = 32;

bool only_streams(const Band& band, Work& work) {
    const auto& body = band.back()->body().statements;
    return !may_raise(*band[0]) && std::ranges::all_of(body, &Statement::is_access) &&
           std::ranges::all_of(band, [&](auto* loop) { return work.has_fixed_range(*loop); }) &&
           count_operations(band[0]->body()) <= most_operations;
}

// Numbers past the end of a loop repeat its last iteration.
Jam::Copy copy_at(const Band& band, const Values& numbers) {
    Jam::Copy copy{{}, numbers[0].context().boolean(true)};
    for (size_t level = 0; level < band.size(); ++level) {
        const Value trips = trips_of(*band[level]);
        copy.rename.set(band[level]->index(),
                        band[level]->begin() + minimum(numbers[level], trips - 1));
        copy.active = copy.active & (numbers[level] < trips);
    }
    return copy;
}

Values extents_of(const Band& band) {
    Values extents;
    for (const Statement* loop : band) extents.push_back(trips_of(*loop));
    return extents;
}

void build_streams(const Site& site, const Band& band, size_t lanes) {
    Values extents = extents_of(band);
    extents[lanes] = pieces(extents[lanes], copies);
    const Grid grid(extents, lanes, site.thread_bits());
    build_launch(
        site.build, grid.count_groups(site.build), site.gpu().threads,
        [&](Value group, Value thread) {
            Values numbers;
            for (const Grid::Place& place : grid.locate(group, thread))
                numbers.push_back(Grid::number(
                    place, grid[numbers.size()].width * (numbers.size() == lanes ? copies : 1)));
            std::vector<Jam::Copy> all;
            for (int copy = 0; copy < copies; ++copy) {
                all.push_back(copy_at(band, numbers));
                numbers[lanes] = numbers[lanes] + grid[lanes].width;
            }
            Jam jam(site.build, *band[0], std::move(all));
            for (const Statement* statement : statements_of(band)) jam.run(*statement);
        });
}

struct Turn {
    size_t across = 0;  // the level along which the loads are contiguous
    std::vector<const Statement*> loads;
};

Turn find_turn(const Band& band, size_t lanes, int shared_bytes) {
    ValueSet data = defined_within(*band[0]);
    for (const Statement* loop : band) data.erase(loop->index());
    DependsOn needs_data(data);
    Turn turn;
    for (const Statement& load : band.back()->body().statements) {
        const auto conflicts = [&](const Statement* other) { return may_conflict(load, *other); };
        const int bytes = load.array().type().bytes();
        if (!load.is(Kind::Load) || !load.gate().is_true() || bytes < 4 ||
            std::ranges::any_of(load.operands, std::ref(needs_data)) ||
            analysis::motion_of(load, *band[lanes]) != analysis::Motion::Strided ||
            std::ranges::any_of(statements_of(band), conflicts))
            continue;
        for (size_t level = 0; level < band.size(); ++level) {
            if (analysis::motion_of(load, *band[level]) != analysis::Motion::Contiguous ||
                (!turn.loads.empty() && level != turn.across))
                continue;
            shared_bytes -= tile_side * (tile_side + 1) * bytes;
            if (shared_bytes >= 0) turn.loads.push_back(&load);
            turn.across = level;
            break;
        }
    }
    return turn;
}

void build_turned(const Site& site, const Band& band, size_t lanes, const Turn& turn) {
    Builder& build = site.build;
    const int side = std::min(tile_side, site.gpu().threads);
    const int rows_at_once = std::min(side, site.gpu().threads / side);
    Values extents = extents_of(band);
    for (size_t level : {lanes, turn.across}) extents[level] = pieces(extents[level], side);
    const Grid grid(extents, lanes, build.context().i64(0));
    build_launch(
        build, grid.count_groups(build), side * rows_at_once, [&](Value group, Value thread) {
            Values corner;
            for (const Grid::Place& place : grid.locate(group, thread))
                corner.push_back(cast(Scalar::I64, place.group));
            const auto copy_in_tile = [&](Value along_lanes, Value across) {
                Values numbers = corner;
                numbers[lanes] = corner[lanes] * side + along_lanes;
                numbers[turn.across] = corner[turn.across] * side + across;
                return copy_at(band, numbers);
            };
            const Value column = cast(Scalar::I64, thread & (side - 1));
            Values rows;
            for (int first = 0; first < side; first += rows_at_once)
                rows.push_back(cast(Scalar::I64, thread >> std::countr_zero<unsigned>(side)) +
                               first);

            // The spare element in each row puts a column's elements in different banks.
            std::unordered_map<const Statement*, Value> tiles;
            for (const Statement* load : turn.loads) {
                tiles[load] = shared_array(build.block(), build.context(),
                                           load->array().type().scalar, {side, side + 1});
                Values fetched;
                for (Value row : rows) {
                    Substitution rename = copy_in_tile(row, column).rename;
                    fetched.push_back(build.append(clone(*load, rename)).results[0]);
                }
                for (size_t k = 0; k < rows.size(); ++k)
                    build.store(tiles[load], {rows[k], column}, fetched[k]);
            }
            shared_barrier(build);

            std::vector<Jam::Copy> all;
            for (Value row : rows) all.push_back(copy_in_tile(column, row));
            Jam jam(build, *band[0], std::move(all));
            jam.other_source = [&](const Statement& load, size_t copy) {
                return tiles.contains(&load) ? build.load(tiles[&load], {column, rows[copy]})
                                             : Value();
            };
            for (const Statement* statement : statements_of(band)) jam.run(*statement);
        });
}

}  // namespace

std::vector<Version> plan_streams(const Site& site, const Band& band) {
    Work work(site.build.context(), *band[0]);
    const Model model = site.model();
    if (!only_streams(band, work)) return {};
    const size_t lanes = lane_axis(band);
    const auto is_long = [&](size_t level, int64_t least) {
        return model.size(least) <= trips_of(*band[level]);
    };
    const Value is_large = model.least(fewest_iterations) <= iterations_of(band, work);

    const Turn turn = find_turn(band, lanes, site.gpu().shared_bytes);
    if (turn.loads.empty()) {
        site.remark(*band[lanes],
                    fmt::format("{} iterations in each thread, when there are many", copies));
        return {{is_large & is_long(lanes, 32 * copies),
                 [&site, &band, lanes] { build_streams(site, band, lanes); }}};
    }
    for (const Statement* load : turn.loads)
        site.remark(*band[lanes], fmt::format("when large, {} is turned in shared memory",
                                              name_of_array(load->array())));
    return {{is_large & is_long(lanes, tile_side) & is_long(turn.across, tile_side),
             [&site, &band, lanes, turn] { build_turned(site, band, lanes, turn); }}};
}

}  // namespace lanefold::schedule::gpu
