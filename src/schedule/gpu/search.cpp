// The `split-searches` pass. A loop that only reads until something turns up becomes two: a
// reduction finds the first iteration that would leave, and the loop itself starts just before it.
#include <algorithm>

#include "analysis/speculation.h"
#include "schedule/gpu/passes.h"
#include "schedule/rewrite.h"

namespace lanefold::schedule::gpu {
namespace {

using namespace ir;

// Each accumulator either never changes or is set afresh, so one iteration is enough to settle it.
bool is_search(const Statement& loop, analysis::Facts& facts) {
    if (!exits_early(loop)) return false;
    DependsOn is_carried(ValueSet(loop.accumulators().begin(), loop.accumulators().end()));
    for (size_t k = 0; k < loop.results.size(); ++k) {
        const Value next = loop.body().yields[k];
        if (!next.is(loop.accumulators()[k]) && is_carried(next)) return false;
    }
    const auto in_range = analysis::unconditional_accesses(loop, facts);
    return std::ranges::all_of(loop.body().statements, [&](const Statement& statement) {
        if (statement.is(Kind::Exit)) return !is_carried(statement.condition());
        return statement.is(Kind::Load) && in_range.contains(&statement) &&
               std::ranges::none_of(statement.operands, std::ref(is_carried));
    });
}

}  // namespace

void split_searches(Kernel& kernel, const target::Settings&) {
    // Only outermost loops are split: an inner one is a single thread's work, and should stop
    // early.
    rewrite_loops(
        kernel, Order::OuterFirst,
        [&](Statement& loop, analysis::Facts& facts, Builder& build) -> std::optional<Values> {
            if (!is_search(loop, facts)) return build.append(std::move(loop)).results;
            const Value first = build.loop(
                loop.begin(), loop.end(), {loop.end()}, [&](Value index, const Values& earliest) {
                    Substitution copy;
                    copy.set(loop.index(), index);
                    Value leaves = build.context().boolean(false);
                    for (const Statement& statement : loop.body().statements) {
                        if (statement.is(Kind::Exit)) leaves = leaves | copy(statement.condition());
                        if (statement.is(Kind::Load)) build.append(clone(statement, copy));
                    }
                    return Values{minimum(earliest[0], select(leaves, index, loop.end()))};
                })[0];
            build.last().no_overlap = loop.no_overlap;
            kernel.remarks.push_back(
                {loop.position,
                 "searched to its end at once, for the first iteration that leaves"});
            const Value begin = select(loop.begin() < first, first - 1, loop.begin());
            Values results = copy_over(build, loop, begin, loop.end(),
                                       Values(loop.initial().begin(), loop.initial().end()));
            build.last().plain = true;
            return results;
        });
}

}  // namespace lanefold::schedule::gpu
