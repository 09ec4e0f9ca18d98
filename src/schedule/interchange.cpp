#include "schedule/interchange.h"

#include <fmt/core.h>

#include <utility>

#include "analysis/dependence.h"
#include "analysis/divergence.h"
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
        false;  // each store stays at one element, which can then live in a register
    int contiguous = 0;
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
        if (motion == Motion::Contiguous || motion == Motion::Skipping)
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

bool is_plain_rectangle(const Statement& outer, const Statement& inner) {
    if (!outer.results.empty() || !inner.results.empty() || exits_early(inner) || may_raise(outer))
        return false;
    if (outer.marks != Marks{} || inner.marks != Marks{}) return false;
    Dependence is_local(defined_within(outer));
    return !is_local(inner.begin()) && !is_local(inner.end());
}

// The loads ahead of the inner loop move into it, so nothing may write what they read.
bool may_swap(const Statement& outer, const Statement& inner, analysis::Facts& facts) {
    analysis::Dependences dependences(outer, facts);
    bool is_overwritten = false;
    for (const Statement& load : outer.body().statements) {
        if (&load == &inner) break;
        walk(inner.body(), [&](const Statement& store) {
            is_overwritten |= store.is(Kind::Store) && dependences.may_meet(load, store);
        });
    }
    return !is_overwritten && dependences.may_interchange(inner);
}

// The loops inside are in order already, so this is one round of an insertion sort.
void sink(Statement& loop, analysis::Facts& facts, const ReasonToSwap& reason,
          std::vector<Remark>& remarks) {
    const Statement* inner = sole_inner_loop(loop);
    if (inner == nullptr || !is_plain_rectangle(loop, *inner)) return;
    std::string remark = reason(loop, *inner, facts);
    if (remark.empty() || !may_swap(loop, *inner, facts)) return;
    remarks.push_back({loop.position, std::move(remark)});
    loop = swapped(std::move(loop));
    const analysis::Facts::Scope scope(facts);
    facts.enter(loop);
    sink(loop.body().statements[0], facts, reason, remarks);
}

}  // namespace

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
