#include "schedule/interchange.h"

#include <fmt/core.h>

#include <utility>

#include "analysis/dependence.h"
#include "analysis/divergence.h"
#include "analysis/reduction.h"
#include "analysis/reuse.h"
#include "schedule/passes.h"
#include "schedule/rewrite.h"

namespace lanefold::schedule {
namespace {

using namespace ir;
using analysis::Motion;

// How well a loop would serve as the innermost of a body.
struct Fitness {
    bool sums_in_place =
        false;           // each store stays at one element, which can then live in a register
    int contiguous = 0;  // accesses that stay in place count too
};

Fitness fitness(const Block& body, const Statement& loop) {
    analysis::Divergence divergence(loop);
    Fitness result{contains(body, Kind::Store)};
    walk(body, [&](const Statement& access) {
        if (!access.is_access()) return;
        const Motion motion = analysis::motion_of(
            access, loop.index(), [&](Value value) { return divergence.varies(value); });
        if (access.is(Kind::Store) && motion != Motion::Invariant) result.sums_in_place = false;
        // A store outweighs a load, since it must own its cache line.
        if (motion != Motion::Strided && motion != Motion::Irregular)
            result.contiguous += access.is(Kind::Store) ? 3 : 2;
    });
    return result;
}

std::string reason_on_a_cpu(const Statement& outer, const Statement& inner, analysis::Facts&) {
    const Fitness above = fitness(outer.body(), outer);
    const Fitness below = fitness(outer.body(), inner);
    const bool is_about_sums = above.sums_in_place != below.sums_in_place;
    if (is_about_sums ? below.sums_in_place : above.contiguous <= below.contiguous) return {};
    return fmt::format("moved inside the loop of line {}, so that {}", inner.position.line,
                       is_about_sums ? "its sum stays in a register" : "memory is walked in order");
}

// The loops inside are in order already, so this is one round of an insertion sort.
void sink(Statement& loop, analysis::Facts& facts, const ReasonToSwap& reason,
          std::vector<Remark>& remarks) {
    const Statement* inner = sole_inner_loop(loop);
    if (!is_rectangle(loop) || !loop.results.empty() || !inner->results.empty()) return;
    std::string remark = reason(loop, *inner, facts);
    if (remark.empty() || !least_lag(loop, facts, 0)) return;
    remarks.push_back({loop.position, std::move(remark)});
    loop = swapped(std::move(loop));
    const analysis::Facts::Scope scope(facts);
    facts.enter(loop);
    sink(loop.body().statements[0], facts, reason, remarks);
}

}  // namespace

bool is_rectangle(const Statement& outer) {
    const Statement* inner = sole_inner_loop(outer);
    if (inner == nullptr || outer.marks != Marks{} || inner->marks != Marks{} ||
        exits_early(*inner) || has_ordered_effects(outer))
        return false;
    Dependence is_local(defined_within(outer));
    return !is_local(inner->begin()) && !is_local(inner->end());
}

bool has_sequential_columns(const Statement& outer, analysis::Facts& facts) {
    const Statement& inner = outer.body().statements.back();
    if (!analysis::find_reductions(inner).recurrences.empty()) return true;
    const analysis::Facts::Scope scope(facts);
    facts.enter(outer);
    const auto conflicts = analysis::Dependences(inner, facts).carried();
    return !conflicts.empty() && !conflicts.back().is_forward;
}

std::optional<int> least_lag(const Statement& outer, analysis::Facts& facts, int most) {
    const Statement& inner = outer.body().statements.back();
    analysis::Dependences dependences(outer, facts);
    // The loads ahead of the inner loop change places with it.
    if (overwrites_leading_loads(outer, dependences)) return std::nullopt;
    for (int lag = 0; lag <= most; ++lag) {
        if (dependences.may_interchange(inner, lag)) return lag;
    }
    return std::nullopt;
}

Statement swapped(Statement outer) {
    auto& body = outer.body().statements;
    Statement inner = std::move(body.back());
    body.pop_back();
    for (Statement& statement : std::exchange(inner.body().statements, {}))
        body.push_back(std::move(statement));
    inner.body().statements.push_back(std::move(outer));
    return inner;
}

void sink_loops(Kernel& kernel, const ReasonToSwap& reason) {
    rewrite_loops(kernel, Order::InnerFirst,
                  [&](Statement& loop, analysis::Facts& facts, Builder&) {
                      sink(loop, facts, reason, kernel.remarks);
                      return std::nullopt;
                  });
}

void interchange(Kernel& kernel, const target::Settings&) { sink_loops(kernel, reason_on_a_cpu); }

}  // namespace lanefold::schedule
