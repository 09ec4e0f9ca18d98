#include "schedule/gpu/team.h"

#include <algorithm>

#include "schedule/gpu/grid.h"
#include "schedule/gpu/independence.h"
#include "schedule/rewrite.h"

namespace lanefold::schedule::gpu {

using namespace ir;

Accesses accesses_in(const Statement& statement) {
    Accesses found;
    const auto note = [&](const Statement& inner) {
        if (inner.is_access()) found.push_back(&inner);
    };
    note(statement);
    for (const Block& block : statement.blocks) walk(block, note);
    return found;
}

static bool writes(const Statement& statement) {
    return std::ranges::any_of(accesses_in(statement), [](auto* access) {
        return access->is(Kind::Store) && !access->unordered;
    });
}

Roles::Role Roles::of(const Statement& statement) {
    if (!band_at(statement, settings_).empty()) return Shared;
    const auto holds = [&](const Block& block) { return holds_a_band(block, settings_); };
    if (std::ranges::any_of(statement.blocks, holds)) {
        if (is_uniform(statement)) return Together;
        if (statement.is(Kind::If)) return BothSides;
    }
    return writes(statement) ? ByTheFirst : Alike;
}

bool Roles::find_bands(const Statement& statement, std::vector<Band>& bands) {
    const Role role = of(statement);
    if (role == Shared) bands.push_back(band_at(statement, settings_));
    if (role != Together && role != BothSides)
        return role != ByTheFirst || statement.results.empty();
    return std::ranges::all_of(statement.blocks, [&](const Block& block) {
        return std::ranges::all_of(block.statements,
                                   [&](auto& inner) { return find_bands(inner, bands); });
    });
}

bool Roles::is_uniform(const Statement& statement) {
    if (is_only_team_) return true;
    if (statement.is(Kind::If)) return !is_local_(statement.condition());
    return statement.is(Kind::For) && !exits_early(statement) &&
           std::ranges::none_of(std::span(statement.operands).first(3), std::ref(is_local_));
}

Team::Team(const Site& site, const Statement& nest, Roles& roles, Value thread, Value bits,
           Value active)
    : site_(site),
      build_(site.build),
      roles_(roles),
      work_(site.build.context(), nest),
      tree_(site.build, site.gpu(), thread, 1 << bits),
      member_(thread & cast(Scalar::U32, (1 << bits) - 1)),
      bits_(bits),
      active_(active) {}

void Team::run(const Statement& statement) {
    const Accesses accesses = accesses_in(statement);
    wait_ahead_of(accesses);
    build_.context().position = statement.position;
    if (!run_as_a_group || !run_as_a_group(statement)) run_in_role(statement, accesses);
    unsettled_.insert(unsettled_.end(), accesses.begin(), accesses.end());
}

void Team::run_in_role(const Statement& statement, const Accesses& accesses) {
    switch (roles_.of(statement)) {
    case Roles::Shared: return share_out(statement);
    case Roles::Together: return run_together(statement, accesses);
    case Roles::BothSides: return run_both_sides(statement);
    case Roles::Alike: return run_if(active_, statement);
    case Roles::ByTheFirst: return run_if(is_first(), statement);
    }
}

void Team::wait_ahead_of(const Accesses& accesses) {
    const bool must_wait = std::ranges::any_of(unsettled_, [&](const Statement* earlier) {
        return std::ranges::any_of(accesses,
                                   [&](auto* later) { return may_conflict(*earlier, *later); });
    });
    if (!must_wait) return;
    build_.append({Kind::Barrier});
    unsettled_.clear();
}

Values Team::when(Value condition, const Builder::Branch& action, const Values& otherwise) {
    return condition.is_true() ? action()
                               : build_.branch(condition, action, [&] { return otherwise; });
}

void Team::run_if(Value condition, const Statement& statement) {
    Statement own = clone(statement, copy);
    if (own.is_access()) own.operands[1] = condition & own.gate();
    if (own.is_access() || condition.is_true()) return void(build_.append(std::move(own)));
    Values zeros;
    for (Value result : own.results) zeros.push_back(result.context().literal(result.type(), 0));
    copy.set(statement.results,
             when(condition, [&] { return build_.append(std::move(own)).results; }, zeros));
}

void Team::run_both_sides(const Statement& branch) {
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

void Team::run_together(const Statement& statement, const Accesses& accesses) {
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

void Team::share_out(const Statement& loop) {
    const Band band = band_at(loop, site_.settings);
    Values extents;
    for (const Statement* level : band) extents.push_back(work_.trips(*level));
    const Grid grid(extents, lane_axis(band), bits_);
    std::vector<Share> shares;
    for (const Grid::Place& place : grid.locate(member_.context().integer(Scalar::U32, 0), member_))
        shares.push_back({cast(Scalar::I64, place.thread), grid[shares.size()].bits});
    shares.back().unrolled = std::min(usual_unrolling, copies_that_fit(*band.back(), site_.gpu()));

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

}  // namespace lanefold::schedule::gpu
