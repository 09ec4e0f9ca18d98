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

const char* reason_to_swap(const Statement& outer, const Statement& inner) {
    const Fitness above = fitness(outer.body(), outer);
    const Fitness below = fitness(outer.body(), inner);
    if (above.sums_in_place != below.sums_in_place)
        return above.sums_in_place ? "so that its sum stays in a register" : nullptr;
    return above.contiguous > below.contiguous ? "so that memory is walked in order" : nullptr;
}

// The loads ahead of the inner loop move into it, so nothing may write what they read.
bool may_swap(const Statement& outer, const Statement& inner, analysis::Facts& facts) {
    if (!outer.results.empty() || !inner.results.empty() || exits_early(inner) || may_raise(outer))
        return false;
    if (outer.marks != Marks{} || inner.marks != Marks{}) return false;
    Dependence is_local(defined_within(outer));
    if (is_local(inner.begin()) || is_local(inner.end())) return false;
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

void swap_with_inner(Statement& outer) {
    std::vector<Statement> loads = std::exchange(outer.body().statements, {});
    Statement inner = std::move(loads.back());
    loads.pop_back();
    std::move(inner.body().statements.begin(), inner.body().statements.end(),
              std::back_inserter(loads));
    outer.body().statements = std::move(loads);
    inner.body().statements.clear();
    inner.body().statements.push_back(std::move(outer));
    outer = std::move(inner);
}

// The loops inside are in order already, so this is one round of an insertion sort.
void sink(Statement& loop, analysis::Facts& facts, std::vector<Remark>& remarks) {
    const Statement* inner = sole_inner_loop(loop);
    const char* reason = inner != nullptr ? reason_to_swap(loop, *inner) : nullptr;
    if (reason == nullptr || !may_swap(loop, *inner, facts)) return;
    remarks.push_back({loop.position, fmt::format("moved inside the loop of line {}, {}",
                                                  inner->position.line, reason)});
    swap_with_inner(loop);
    const analysis::Facts::Scope scope(facts);
    facts.enter(loop);
    sink(loop.body().statements[0], facts, remarks);
}

}  // namespace

void interchange(Kernel& kernel, const target::Settings&) {
    rewrite_loops(kernel, Order::InnerFirst,
                  [&](Statement& loop, analysis::Facts& facts, Builder&) {
                      sink(loop, facts, kernel.remarks);
                      return std::nullopt;
                  });
}

}  // namespace lanefold::schedule
