// The plans that give each thread whole iterations of a band.
#include "schedule/gpu/plans.h"

#include <fmt/core.h>

#include <algorithm>
#include <bit>

#include "analysis/reuse.h"
#include "schedule/gpu/cells.h"
#include "schedule/gpu/grid.h"
#include "schedule/gpu/partials.h"
#include "schedule/gpu/runs.h"
#include "schedule/rewrite.h"
#include "schedule/summary/work.h"

namespace lanefold::schedule::gpu {
namespace {

using namespace ir;

constexpr int64_t fewest_iterations_to_fold =
    16;  // for each thread, which repay its part in the tree
constexpr int64_t most_scratch_bytes = 256 << 20;

// Groups enough to fill the device.
int most_partial_results(const target::Gpu& gpu) { return gpu.is_emulated ? 256 : 1024; }

class BandGrid {
public:
    // The innermost loop is shared out in runs of so many iterations.
    BandGrid(const Site& site, const Band& band, int run = 1)
        : site_(site),
          band_(band),
          run_(run),
          work_(site.build.context(), *band[0]),
          lane_axis_(lane_axis(band)),
          grid_(extents(), lane_axis_, site.thread_bits()) {
        if (!contains(band[0]->body(), Kind::Allocate)) return;
        const Value bytes = scratch_of(site.build.context(), *band[0]).bytes * site.gpu().threads;
        limit_groups(floordiv(most_scratch_bytes, bytes));
    }

    void limit_groups(Value most) {
        grid_.limit_groups(maximum(most, 1));
        is_limited_ = true;
    }
    Value count_groups() const { return grid_.count_groups(site_.build); }
    Value iterations() { return work_.iterations(*band_[0]); }

    std::vector<Share> shares(Value group, Value thread) {
        std::vector<Share> shares;
        for (const Grid::Place& place : grid_.locate(group, thread)) {
            const Statement& loop = *band_[shares.size()];
            const Grid::Axis& axis = grid_[shares.size()];
            if (work_.has_fixed_range(loop) && !is_limited_) {
                shares.push_back({Grid::number(place, axis.width)});
                continue;
            }
            // The extent may be only an estimate, so the last group runs to the loop's own end.
            const Value span = pieces(pieces(axis.extent, axis.groups), axis.width) * axis.width;
            const Value later = cast(Scalar::I64, place.group) + 1;
            const Value end = select(later < axis.groups, later * span, INT64_MAX);
            shares.push_back({Grid::number(place, span), axis.bits, end});
        }
        return shares;
    }

    void describe(std::string_view lanes_do) const {
        for (size_t level = 0; level < band_.size(); ++level) {
            site_.remark(*band_[level],
                         level == lane_axis_
                             ? fmt::format("across the lanes of groups of {} threads{}",
                                           site_.gpu().threads, lanes_do)
                             : "across groups, and the threads of each");
        }
    }

private:
    Values extents() {
        Values extents;
        for (const Statement* loop : band_) extents.push_back(work_.trips(*loop));
        extents.back() = extents.back() >> std::countr_zero<unsigned>(run_);
        return extents;
    }

    const Site& site_;
    const Band& band_;
    int run_;
    Work work_;
    size_t lane_axis_;
    Grid grid_;
    bool is_limited_ = false;
};

int run_of_reduction(const Site& site, const Band& band) {
    if (!site.model().has_wide_accesses() || lane_axis(band) + 1 != band.size()) return 1;
    std::vector<const Statement*> contiguous;
    for (const Statement& access : band.back()->body().statements) {
        if (analysis::motion_of(access, *band.back()) == analysis::Motion::Contiguous)
            contiguous.push_back(&access);
    }
    return contiguous.empty() ? 1 : run_length(contiguous);
}

// Component k of group g's piece is in cell k * groups + g.
void merge_groups(const Site& site, const Partials& partials, const Values& initial, Value pieces,
                  Value groups, Value results) {
    Builder& build = site.build;
    const int threads = site.gpu().threads;
    build_launch(build, build.context().i64(1), threads, [&](Value, Value thread) {
        Tree tree(build, site.gpu(), thread, build.context().i64(threads));
        const Values start = partials.start(initial);
        Values whole;
        for (int64_t first = 0; first < most_partial_results(site.gpu()); first += threads) {
            const Value group = cast(Scalar::I64, thread) + first;
            Values piece;
            for (Value otherwise : start) {
                const Value cell = cell_at(pieces, groups * piece.size() + group);
                piece.push_back(select(group < groups,
                                       load_cell(build, cell, otherwise.type(), group < groups),
                                       otherwise));
            }
            whole = first == 0 ? piece : partials.merge(whole, piece);
        }
        const Values values = partials.finish(initial, tree.merge(partials, whole));
        for (size_t k = 0; k < values.size(); ++k)
            store_cell(build, cell_at(results, k), values[k], eq(thread, 0));
    });
}

}  // namespace

Value Site::thread_bits() const {
    return build.context().i64(std::countr_zero<unsigned>(gpu().threads));
}

void build_threads(const Site& site, const Band& band) {
    Builder& build = site.build;
    BandGrid grid(site, band);
    grid.describe("");
    const Value groups = select(0 < trips_of(*band[0]), grid.count_groups(), 0);
    build_launch(build, groups, site.gpu().threads, [&](Value group, Value thread) {
        build_shares(build, band, grid.shares(group, thread), {},
                     [&](Substitution& copy, const Values&, Value) {
                         return splice(band.back()->body(), copy, build.block());
                     });
    });
    give_scratch(build);
}

void build_map(const Site& site, const Band& band) {
    std::function<void()> chosen = [&] { build_threads(site, band); };
    for (const auto plan :
         {plan_streams, plan_spread_sums, plan_teams, plan_rows, plan_tiles, plan_tensor_tiles}) {
        for (const Version& version : plan(site, band)) {
            chosen = [&site, version, otherwise = std::move(chosen)] {
                build_if(site.build, version.suits, version.build, otherwise);
            };
        }
    }
    chosen();
}

Value build_reduction(const Site& given, const Band& band) {
    // A CPU runs a group's subgroups one after another, so a wide group would read with long
    // strides.
    target::Settings settings = given.settings;
    if (given.gpu().is_emulated) settings.machine.gpu.threads = std::min(given.gpu().threads, 32);
    const Site site{given.build, settings, given.remarks, given.is_on_host};
    Builder& build = site.build;
    Context& context = build.context();
    const Statement& nest = *band[0];
    const Values initial(nest.initial().begin(), nest.initial().end());
    const Partials partials(*band.back());
    const Values start = partials.start(initial);
    const int threads = site.gpu().threads;

    // A thread that fails a check ends, and so cannot take part in a tree.
    const bool has_tree = !may_raise(nest);
    const int copies = has_tree ? copies_that_fit(*band.back(), site.gpu()) : 1;
    const int run = copies > 1 ? std::min(copies, run_of_reduction(site, band)) : 1;
    BandGrid grid(site, band, run);
    const int64_t per_group = threads * site.model().least(fewest_iterations_to_fold);
    const Value worth = minimum(most_partial_results(site.gpu()), grid.iterations() / per_group);
    grid.limit_groups(cast(Scalar::I64, worth));
    grid.describe(", whose partial results merge in a fixed tree");

    const Value groups = grid.count_groups();
    const Value count = has_tree ? groups : groups * threads;
    const Value pieces = allocate_cells(build, count * start.size());
    const auto store_piece = [&](Value cells, Value stride, Value number, const Values& piece,
                                 Value gate) {
        for (size_t k = 0; k < piece.size(); ++k)
            store_cell(build, cell_at(cells, stride * k + number), piece[k], gate);
    };
    const auto store_merged = [&](Value cells, Value group, Value thread, const Values& piece) {
        Tree tree(build, site.gpu(), thread, context.i64(threads));
        store_piece(cells, groups, cast(Scalar::I64, group), tree.merge(partials, piece),
                    eq(thread, 0));
    };
    const auto number_of = [&](Value group, Value thread) {
        return Grid::number({group, thread}, context.i64(threads));
    };

    const auto fold = [&](Value group, Value thread) {
        std::vector<Share> shares = grid.shares(group, thread);
        shares.back().unrolled = std::min(usual_unrolling, copies / run);
        shares.back().run = run;
        const Values piece = build_shares(
            build, band, shares, start, [&](Substitution& copy, const Values& so_far, Value rank) {
                return partials.advance(build, copy, so_far, rank);
            });
        has_tree ? store_merged(pieces, group, thread, piece)
                 : store_piece(pieces, count, number_of(group, thread), piece, {});
    };
    // Alignment changes no order of a sum.
    build_where_aligned(site, [&] {
        build_launch(build, groups, threads, fold);
        give_scratch(build);
    });

    Value merged = pieces;
    if (!has_tree) {
        merged = allocate_cells(build, groups * start.size());
        build_launch(build, groups, threads, [&](Value group, Value thread) {
            Values piece;
            for (Value like : start)
                piece.push_back(load_cell(
                    build, cell_at(pieces, count * piece.size() + number_of(group, thread)),
                    like.type()));
            store_merged(merged, group, thread, piece);
        });
    }
    const Value results = allocate_cells(build, context.i64(std::ssize(initial)));
    merge_groups(site, partials, initial, merged, groups, results);
    return results;
}

}  // namespace lanefold::schedule::gpu
