// The `lift-parallel` pass. It also puts a sum into one element innermost, ready for `promote`.
#include <fmt/core.h>

#include <utility>

#include "analysis/dependence.h"
#include "schedule/gpu/passes.h"
#include "schedule/rewrite.h"

namespace lanefold::schedule::gpu {
namespace {

using namespace ir;

// The loads ahead of the inner loop move into it, so nothing may write what they read.
bool may_swap(const Statement& outer, const Statement& inner, analysis::Facts& facts) {
    if (!outer.results.empty() || !inner.results.empty() || exits_early(inner) || may_raise(outer))
        return false;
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
    return !is_overwritten && !dependences.carried().empty() && dependences.may_interchange(inner);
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

void sink(Statement& loop, analysis::Facts& facts, std::vector<Remark>& remarks) {
    const Statement* inner = sole_inner_loop(loop);
    if (inner == nullptr || !may_swap(loop, *inner, facts)) return;
    Statement lifted = swapped(loop);
    if (!analysis::Dependences(lifted, facts).carried().empty()) return;
    remarks.push_back({loop.position, fmt::format("moved inside the parallel loop of line {}",
                                                  inner->position.line)});
    loop = std::move(lifted);
    const analysis::Facts::Scope scope(facts);
    facts.enter(loop);
    sink(loop.body().statements[0], facts, remarks);
}

}  // namespace

void lift_parallel_loops(Kernel& kernel, const target::Settings&) {
    rewrite_loops(kernel, Order::InnerFirst,
                  [&](Statement& loop, analysis::Facts& facts, Builder&) {
                      sink(loop, facts, kernel.remarks);
                      return std::nullopt;
                  });
}

}  // namespace lanefold::schedule::gpu
