#include "schedule/sweeps.h"

#include <algorithm>

#include "analysis/reuse.h"

namespace lanefold::schedule {
namespace {

using namespace ir;

using analysis::Polynomial;

constexpr int64_t longest_reach = 4;
constexpr size_t most_sweeps = 20;

// For each array that a sweep walks, the axis of its rows.
using RowAxes = ValueMap<size_t>;

std::optional<size_t> moving_axis(const Statement& access, DependsOn& moves) {
    const auto found = std::ranges::find_if(access.subscripts(), std::ref(moves));
    if (found == access.subscripts().end()) return std::nullopt;
    return found - access.subscripts().begin();
}

// False unless every store moves by whole rows.
bool find_rows(const Statement& sweep, RowAxes& axes, Value& bytes) {
    DependsOn moves(sweep.index());
    bool is_by_rows = true;
    walk(sweep.body(), [&](const Statement& access) {
        const std::optional<size_t> axis =
            access.is_access() ? moving_axis(access, moves) : std::nullopt;
        if (!axis) return;
        is_by_rows &= !access.is(Kind::Store) ||
                      static_cast<int>(*axis) != analysis::unit_axis(access.array());
        if (axes.try_emplace(access.array(), *axis).second)
            bytes = bytes + abs(strides_of(access.array())[*axis]);
    });
    return is_by_rows;
}

template <class Visit>
void for_each_row_subscript(Block& block, const RowAxes& axes, const Visit& visit) {
    walk(block, [&](Statement& access) {
        if (access.is_access() && axes.contains(access.array()))
            visit(access.operands[3 + axes.at(access.array())]);
    });
}

// The loop that the statements are, if it runs over rows, and else one of a single trip around
// them.
std::optional<Statement> as_sweep(Block group, const Statement& steps, const RowAxes& axes,
                                  DependsOn& is_local) {
    Value row;
    for_each_row_subscript(group, axes, [&](Value subscript) { row = row ? row : subscript; });
    if (!row) return std::nullopt;
    if (is_local(row)) {
        const Statement& loop = group.statements[0];
        const bool is_sweep = group.statements.size() == 1 && is_counted(loop) &&
                              loop.results.empty() && loop.marks == Marks{} && !exits_early(loop) &&
                              !has_deep_reuse(loop) && !is_local(loop.begin()) &&
                              !is_local(loop.end());
        return is_sweep ? std::optional(loop) : std::nullopt;
    }
    const Value index = row.context().variable(Scalar::I64);
    for_each_row_subscript(group, axes, [&](Value& subscript) {
        if (const auto distance = Polynomial::of(subscript - row).as_constant())
            subscript = index + *distance;
    });
    group.arguments = {index};
    Statement single{
        Kind::For, {row, row + 1, steps.step()}, {}, {std::move(group)}, steps.position};
    single.derived = steps.derived;
    single.no_overlap = steps.no_overlap;
    return single;
}

// Runs of statements, none of which uses a result of another run.
std::vector<Block> groups_in(const Block& body) {
    std::vector<Block> groups;
    ValueMap<size_t> group_of;
    for (const Statement& statement : body.statements) {
        size_t first = groups.size();
        for (const Value used : free_variables({{}, {statement}})) {
            if (group_of.contains(used)) first = std::min(first, group_of[used]);
        }
        groups.emplace_back().statements.push_back(statement);
        for (; groups.size() > first + 1; groups.pop_back()) {
            auto& earlier = groups[groups.size() - 2].statements;
            earlier.insert(earlier.end(), groups.back().statements.begin(),
                           groups.back().statements.end());
        }
        for (const Statement& member : groups.back().statements) {
            for (const Value result : member.results) group_of[result] = first;
        }
    }
    return groups;
}

bool is_single(const Statement& sweep) { return sweep.end().is(sweep.begin() + 1); }

bool find_lags(Sweeps& sweeps, analysis::Facts& facts) {
    const std::vector<Statement>& all = sweeps.steps.body().statements;
    Summary summary(sweeps.steps, facts);
    // A loop whose own iterations are independent is better threaded as it is.
    if (summary.is_parallel()) return false;
    // How many rows away, at most, the one touches what the other does.
    std::vector reach(all.size(), std::vector<int64_t>(all.size()));
    for (size_t b = 0; b < all.size(); ++b) {
        if (!is_single(all[b]) && !summary.of(all[b]).is_parallel()) return false;
        int64_t& lag = sweeps.lags.emplace_back(b == 0 ? 0 : sweeps.lags[b - 1]);
        for (size_t a = 0; a < b + !is_single(all[b]); ++a) {
            const analysis::Wide distance = summary.dependences().reach(all[a], all[b]);
            if (distance > longest_reach) return false;
            const int64_t rows = reach[a][b] = static_cast<int64_t>(distance);
            if (a < b) lag = std::max(lag, sweeps.lags[a] + rows);
        }
    }
    for (size_t b = 0; b < all.size(); ++b) {
        for (size_t a = 0; a <= b; ++a)
            sweeps.lag_per_step =
                std::max(sweeps.lag_per_step, sweeps.lags[b] + reach[a][b] - sweeps.lags[a]);
    }
    return true;
}

}  // namespace

std::optional<Sweeps> sweeps_of(const Statement& steps, analysis::Facts& facts) {
    const auto is_whole = [](const Statement& loop) {
        return is_counted(loop) && !is_innermost(loop);
    };
    const std::vector<Statement>& body = steps.body().statements;
    const size_t count = std::ranges::count_if(body, is_whole);
    if (count < 2 || body.size() > 4 * most_sweeps || !steps.results.empty() ||
        steps.marks != Marks{} || exits_early(steps) || has_ordered_effects(steps) ||
        contains(steps.body(), Kind::Allocate))
        return std::nullopt;

    Sweeps sweeps{
        .steps = steps, .count_of_whole_ones = count, .row_bytes = steps.index().context().i64(0)};
    DependsOn is_local(defined_within(steps));
    RowAxes axes;
    for (const Statement& loop : body) {
        if (is_whole(loop) && !find_rows(loop, axes, sweeps.row_bytes)) return std::nullopt;
    }
    std::vector<Statement>& all = sweeps.steps.body().statements;
    all.clear();
    for (Block& group : groups_in(steps.body())) {
        std::optional<Statement> sweep = as_sweep(std::move(group), steps, axes, is_local);
        if (!sweep) return std::nullopt;
        all.push_back(std::move(*sweep));
    }
    if (all.size() > most_sweeps || is_local(sweeps.row_bytes) || !find_lags(sweeps, facts))
        return std::nullopt;
    return sweeps;
}

}  // namespace lanefold::schedule
