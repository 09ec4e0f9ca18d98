// A team of threads runs one stretch of sequential code together. All compute its scalars alike,
// the first does its stores, and they share out the bands in it, with barriers where one thread
// may need what another wrote.
#include <algorithm>

#include "schedule/gpu/cells.h"
#include "schedule/gpu/grid.h"
#include "schedule/gpu/independence.h"
#include "schedule/gpu/partials.h"
#include "schedule/gpu/plans.h"
#include "schedule/rewrite.h"
#include "schedule/summary/work.h"

namespace lanefold::schedule::gpu {
namespace {

using namespace ir;

constexpr int64_t shortest_shared_loop = 32;
constexpr double rows_that_fill_a_device = 4096;
constexpr int64_t iterations_per_member = 8;

using Accesses = std::vector<const Statement*>;

Accesses accesses_in(const Statement& statement) {
    Accesses found;
    const auto note = [&](const Statement& inner) {
        if (inner.is_access()) found.push_back(&inner);
    };
    note(statement);
    for (const Block& block : statement.blocks) walk(block, note);
    return found;
}

bool writes(const Statement& statement) {
    return std::ranges::any_of(accesses_in(statement), [](auto* access) {
        return access->is(Kind::Store) && !access->unordered;
    });
}

// Decides how a team runs each statement.
class Roles {
public:
    enum Role {
        Shared,      // a band
        Together,    // a loop or branch around one, which the whole group takes alike
        BothSides,   // a branch around one, which teams may take differently
        Alike,       // every member runs it
        ByTheFirst,  // it writes
    };

    // A barrier stops a whole group. So where it holds several teams, only control flow that does
    // not depend on the nest's own variables may lead to one.
    Roles(const Statement& nest, bool is_only_team, const target::Settings& settings)
        : is_local_(is_only_team ? ValueSet{} : defined_within(nest)),
          is_only_team_(is_only_team),
          settings_(settings) {}

    Role of(const Statement& statement) {
        if (!band_at(statement, settings_).empty()) return Shared;
        const auto holds = [&](const Block& block) { return holds_a_band(block, settings_); };
        if (std::ranges::any_of(statement.blocks, holds)) {
            if (is_uniform(statement)) return Together;
            if (statement.is(Kind::If)) return BothSides;
        }
        return writes(statement) ? ByTheFirst : Alike;
    }

    // False if the others would need a value that only the first thread has.
    bool find_bands(const Statement& statement, std::vector<Band>& bands) {
        const Role role = of(statement);
        if (role == Shared) bands.push_back(band_at(statement, settings_));
        if (role != Together && role != BothSides)
            return role != ByTheFirst || statement.results.empty();
        return std::ranges::all_of(statement.blocks, [&](const Block& block) {
            return std::ranges::all_of(block.statements,
                                       [&](auto& inner) { return find_bands(inner, bands); });
        });
    }

private:
    bool is_uniform(const Statement& statement) {
        if (is_only_team_) return true;
        if (statement.is(Kind::If)) return !is_local_(statement.condition());
        return statement.is(Kind::For) && !exits_early(statement) &&
               std::ranges::none_of(std::span(statement.operands).first(3), std::ref(is_local_));
    }

    DependsOn is_local_;
    bool is_only_team_;
    const target::Settings& settings_;
};

class Team {
public:
    // `member` numbers a thread within its team of 2^bits. A team that is not `active` has no
    // iteration of its own, and only keeps its group company at barriers.
    Team(const Site& site, const Statement& nest, Roles& roles, Value thread, Value bits,
         Value active)
        : site_(site),
          build_(site.build),
          roles_(roles),
          work_(site.build.context(), nest),
          tree_(site.build, site.gpu(), thread, 1 << bits),
          member_(thread & cast(Scalar::U32, (1 << bits) - 1)),
          bits_(bits),
          active_(active) {}

    Value is_first() const { return active_ & eq(member_, 0); }

    void run(const Statement& statement) {
        const Accesses accesses = accesses_in(statement);
        wait_ahead_of(accesses);
        build_.context().position = statement.position;
        switch (roles_.of(statement)) {
        case Roles::Shared: share_out(statement); break;
        case Roles::Together: run_together(statement, accesses); break;
        case Roles::BothSides: run_both_sides(statement); break;
        case Roles::Alike: run_if(active_, statement); break;
        case Roles::ByTheFirst: run_if(is_first(), statement); break;
        }
        unsettled_.insert(unsettled_.end(), accesses.begin(), accesses.end());
    }

    Substitution copy;

private:
    void wait_ahead_of(const Accesses& accesses) {
        const bool must_wait = std::ranges::any_of(unsettled_, [&](const Statement* earlier) {
            return std::ranges::any_of(accesses,
                                       [&](auto* later) { return may_conflict(*earlier, *later); });
        });
        if (!must_wait) return;
        build_.append({Kind::Barrier});
        unsettled_.clear();
    }

    Values when(Value condition, const Builder::Branch& action, const Values& otherwise) {
        return condition.is_true() ? action()
                                   : build_.branch(condition, action, [&] { return otherwise; });
    }

    void run_if(Value condition, const Statement& statement) {
        Statement own = clone(statement, copy);
        if (own.is_access()) own.operands[1] = condition & own.gate();
        if (own.is_access() || condition.is_true()) return void(build_.append(std::move(own)));
        Values zeros;
        for (Value result : own.results)
            zeros.push_back(result.context().literal(result.type(), 0));
        copy.set(statement.results,
                 when(condition, [&] { return build_.append(std::move(own)).results; }, zeros));
    }

    void run_both_sides(const Statement& branch) {
        const Value outer = active_;
        const Value condition = copy(branch.condition());
        for (size_t k = 0; k < 2; ++k) {
            active_ = outer & (k == 0 ? condition : ~condition);
            for (const Statement& inner : branch.blocks[k].statements) run(inner);
        }
        active_ = outer;
        for (size_t k = 0; k < branch.results.size(); ++k)
            copy.set(branch.results[k], select(condition, copy(branch.blocks[0].yields[k]),
                                               copy(branch.blocks[1].yields[k])));
    }

    void run_together(const Statement& statement, const Accesses& accesses) {
        const Accesses ahead = unsettled_;
        Statement own = statement;
        own.operands = copy(statement.operands);
        for (size_t k = 0; k < own.blocks.size(); ++k) {
            const Block& block = statement.blocks[k];
            Values arguments = block.arguments;
            for (Value& argument : arguments) argument = fresh_like(argument);
            copy.set(block.arguments, arguments);
            own.blocks[k] = build_.nested(arguments, [&] {
                for (const Statement& inner : block.statements) run(inner);
                if (statement.is_loop()) wait_ahead_of(accesses);
                return copy(block.yields);
            });
            unsettled_ = ahead;
        }
        for (Value& result : own.results) result = fresh_like(result);
        copy.set(statement.results, own.results);
        build_.append(std::move(own));
    }

    void share_out(const Statement& loop) {
        const Band band = band_at(loop, site_.settings);
        Values extents;
        for (const Statement* level : band) extents.push_back(work_.trips(*level));
        const Grid grid(extents, lane_axis(band), bits_);
        std::vector<Share> shares;
        for (const Grid::Place& place :
             grid.locate(member_.context().integer(Scalar::U32, 0), member_))
            shares.push_back({cast(Scalar::I64, place.thread), grid[shares.size()].bits});
        shares.back().unrolled =
            std::min(usual_unrolling, copies_that_fit(*band.back(), site_.gpu()));

        const Partials partials(*band.back());
        const Values initial = copy(loop.initial());
        const Values start = partials.start(initial);
        const auto own_share = [&] {
            return build_shares(
                build_, band, shares, start,
                [&](Substitution& inner, const Values& so_far, Value rank) {
                    return partials.advance(build_, inner, so_far, rank);
                },
                copy);
        };
        const Values piece = when(active_, own_share, start);
        if (!piece.empty())
            copy.set(loop.results, partials.finish(initial, tree_.merge(partials, piece)));
    }

    const Site& site_;
    Builder& build_;
    Roles& roles_;
    Work work_;
    Tree tree_;
    Value member_;
    Value bits_;
    Value active_;
    Accesses unsettled_;  // since the last barrier
};

void build_teams(const Site& site, const Band& band, const Values& extents, Value bits) {
    Builder& build = site.build;
    const Grid grid(extents, lane_axis(band), site.thread_bits() - bits);
    build_launch(build, grid.count_groups(build), site.gpu().threads,
                 [&](Value group, Value thread) {
                     const std::vector<Grid::Place> places =
                         grid.locate(group, thread >> cast(Scalar::U32, bits));
                     Values numbers;
                     Value active = build.context().boolean(true);
                     for (size_t level = 0; level < band.size(); ++level) {
                         numbers.push_back(Grid::number(places[level], grid[level].width));
                         active = active & (numbers[level] < extents[level]);
                     }
                     Roles roles(*band[0], /*is_only_team=*/false, site.settings);
                     Team team(site, *band[0], roles, thread, bits, active);
                     for (size_t level = 0; level < band.size(); ++level)
                         team.copy.set(band[level]->index(), band[level]->begin() + numbers[level]);
                     for (const Statement* statement : statements_of(band)) team.run(*statement);
                 });
}

}  // namespace

std::vector<Version> plan_teams(const Site& site, const Band& band) {
    const Statement& nest = *band[0];
    Context& context = site.build.context();
    Work work(context, nest);
    if (!may_use_barriers(nest) ||
        !std::ranges::all_of(band, [&](auto* loop) { return work.has_fixed_range(*loop); }))
        return {};
    Roles roles(nest, /*is_only_team=*/false, site.settings);
    std::vector<Band> inner_bands;
    for (const Statement& statement : band.back()->body().statements) {
        if (!roles.find_bands(statement, inner_bands)) return {};
    }
    if (inner_bands.empty()) return {};

    const Values extents = trips_of_each(band);
    const Value rows = iterations_of(band, work);
    Value longest = context.i64(0);
    double gain = scatter(nest, *band[lane_axis(band)]);
    for (const Band& inner : inner_bands) {
        const Statement& lanes = *inner[lane_axis(inner)];
        gain -= scatter(nest, lanes);
        longest = maximum(longest, work.trips(lanes));
    }

    // Teams pay when they make accesses coalesce, or when single threads would be too few.
    const Model model = site.model();
    const Value are_few = rows < rows_that_fill_a_device;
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
    return {{suits & (0 < rows),
             [&site, &band, extents, bits] { build_teams(site, band, extents, bits); }}};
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
