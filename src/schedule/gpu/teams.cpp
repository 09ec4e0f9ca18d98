// The plans that give a team of threads each iteration of a band, or all the steps of a loop.
#include <algorithm>

#include "schedule/gpu/cells.h"
#include "schedule/gpu/grid.h"
#include "schedule/gpu/on_chip.h"
#include "schedule/gpu/team.h"
#include "schedule/rewrite.h"

namespace lanefold::schedule::gpu {
namespace {

using namespace ir;

constexpr int64_t shortest_shared_loop = 32;
constexpr double teams_that_fill_a_device = 4096;
constexpr int64_t iterations_per_member = 8;
constexpr int smallest_team = 32;

void build_teams(const Site& site, const Band& given, Value bits, const OnChip* arrays) {
    Builder& build = site.build;
    const Values extents = trips_of_each(given);
    const Grid grid(extents, lane_axis(given), site.thread_bits() - bits);
    build_launch(build, grid.count_groups(build), site.gpu().threads,
                 [&](Value group, Value thread) {
                     const Value own_team = thread >> cast(Scalar::U32, bits);
                     const Statement nest =
                         arrays ? arrays->placed(build, cast(Scalar::I64, own_team)) : *given[0];
                     const Band band = levels_of(nest, given.size());
                     const std::vector<Grid::Place> places = grid.locate(group, own_team);
                     Values numbers;
                     Value active = build.context().boolean(true);
                     for (size_t level = 0; level < band.size(); ++level) {
                         numbers.push_back(Grid::number(places[level], grid[level].width));
                         active = active & (numbers[level] < extents[level]);
                     }
                     Roles roles(nest, /*is_only_team=*/false, site.settings);
                     Team team(site, nest, roles, thread, bits, active);
                     for (size_t level = 0; level < band.size(); ++level)
                         team.copy.set(band[level]->index(), band[level]->begin() + numbers[level]);
                     for (const Statement* statement : statements_of(band)) team.run(*statement);
                 });
    if (arrays) arrays->narrow_barriers(build.last());
}

// A loop that one member runs alone would leave the others, and their shared memory, idle.
bool shares_all_loops(const Block& block, Roles& roles) {
    return std::ranges::all_of(block.statements, [&](const Statement& statement) {
        const Roles::Role role = roles.of(statement);
        return role == Roles::Shared ||
               ((role == Roles::Together || !statement.is_loop()) &&
                std::ranges::all_of(statement.blocks, [&](const Block& inner) {
                    return shares_all_loops(inner, roles);
                }));
    });
}

// As many small teams as have room for their arrays, or else the whole group as one.
std::vector<Version> plan_teams_with_arrays(const Site& site, const Band& band, Value suits) {
    std::vector<Version> versions;
    for (const int teams : {std::max(site.gpu().threads / smallest_team, 1), 1}) {
        const auto arrays = std::make_shared<OnChip>(band, site.gpu(), teams, /*reserved=*/0);
        if (arrays->fits().is_false()) continue;
        const Value bits = site.thread_bits() - bits_to_count(site.build.context().i64(teams));
        versions.insert(versions.begin(), {suits & arrays->fits(), [&site, &band, bits, arrays] {
                                               build_teams(site, band, bits, arrays.get());
                                           }});
        if (arrays->fits().is_true()) break;
    }
    if (!versions.empty())
        site.remark(*band.back(), "a team keeps its arrays in shared memory, where they fit");
    return versions;
}

}  // namespace

std::vector<Version> plan_teams(const Site& site, const Band& band) {
    const Statement& nest = *band[0];
    Context& context = site.build.context();
    Work work(context, nest);
    if (!may_use_barriers_on_chip(band) ||
        !std::ranges::all_of(band, [&](auto* loop) { return work.has_fixed_range(*loop); }))
        return {};
    Roles roles(nest, /*is_only_team=*/false, site.settings);
    std::vector<Band> inner_bands;
    for (const Statement& statement : band.back()->body().statements) {
        if (!roles.find_bands(statement, inner_bands)) return {};
    }
    const bool has_arrays = contains(nest.body(), Kind::Allocate);
    if (inner_bands.empty() || (has_arrays && !shares_all_loops(band.back()->body(), roles)))
        return {};

    const Value rows = iterations_of(band, work);
    Value longest = context.i64(0);
    double gain = spread(nest, *band[lane_axis(band)]);
    for (const Band& inner : inner_bands) {
        const Statement& lanes = *inner[lane_axis(inner)];
        gain -= spread(nest, lanes);
        longest = maximum(longest, work.trips(lanes));
    }

    // Teams pay when they make accesses coalesce, or when single threads would be too few.
    const Model model = site.model();
    const Value are_few = rows < teams_that_fill_a_device;
    const Value suits = gain > 0 ? model.size(shortest_shared_loop) <= longest
                                 : are_few & (model.size(site.gpu().threads) <= longest);
    const Value members =
        maximum(floordiv(longest, select(are_few, context.i64(2), iterations_per_member)),
                model.size(shortest_shared_loop));
    const Value bits = minimum(bits_to_count(members), site.thread_bits());
    for (const Band& inner : inner_bands) {
        site.remark(
            *inner[0],
            std::string("shared out to a team of threads, ") +
                (gain > 0 ? "whose accesses coalesce, unless it is short"
                          : "when it is long and the loops around it are short") +
                (inner[0]->results.empty() ? "" : "; partial results merge in a fixed tree"));
    }
    if (has_arrays) return plan_teams_with_arrays(site, band, suits & (0 < rows));
    return {{suits & (0 < rows), [&site, &band, bits] { build_teams(site, band, bits, nullptr); }}};
}

bool suits_one_group(const Statement& loop, const target::Settings& settings) {
    std::vector<Band> bands;
    return may_use_barriers(loop) &&
           Roles(loop, /*is_only_team=*/true, settings).find_bands(loop, bands);
}

Value build_in_one_group(const Site& site, const Statement& loop) {
    Builder& build = site.build;
    Context& context = build.context();
    const Value cells = loop.results.empty()
                            ? Value()
                            : allocate_cells(build, context.i64(std::ssize(loop.results)));
    build_launch(build, context.i64(1), site.gpu().threads, [&](Value, Value thread) {
        Roles roles(loop, /*is_only_team=*/true, site.settings);
        Team team(site, loop, roles, thread, site.thread_bits(), context.boolean(true));
        team.run(loop);
        for (size_t k = 0; k < loop.results.size(); ++k)
            store_cell(build, cell_at(cells, k), team.copy(loop.results[k]), team.is_first());
    });
    return cells;
}

}  // namespace lanefold::schedule::gpu
