#include "schedule/gpu/strips.h"

#include <algorithm>

#include "schedule/summary/work.h"

namespace lanefold::schedule::gpu {

using namespace ir;

Value strip_length(Context& context, const Statement& loop, int budget) {
    constexpr double margin = 4;  // for guessed counts, and the tests that `watch-loops` adds
    constexpr double iterations_per_call = 8;  // math functions hold loops
    ValueSet nodes;
    for_each_use(loop.body(), [&](Value use) { collect(use, nodes); });
    const auto calls = std::ranges::count_if(nodes, [](Value node) { return node.is(Op::Call); });
    const Value each =
        (Work(context, loop).iterations(loop.body()) + 1.0) * (1 + iterations_per_call * calls);
    return cast(Scalar::I64, budget / margin / each);
}

Statement in_strips(Context& context, const Statement& loop, Value length) {
    Block holder;
    Builder build(context, holder);
    const Value trips = loop.is(Kind::For) ? trips_of(loop) : context.i64(INT64_MAX);
    const Values initial(loop.initial().begin(), loop.initial().end());
    const bool may_exit = exits_early(loop);

    build.loop(context.i64(0), trips, length, initial, [&](Value first, Values state) {
        if (may_exit) state.push_back(context.boolean(false));
        const Value end = first + minimum(trips - first, length);
        state = build.loop(first, end, state, [&](Value trip, const Values& before) {
            Substitution copy;
            copy.set(loop.accumulators(), before);
            if (loop.is(Kind::For))
                copy.set(loop.index(),
                         loop.begin() + cast(loop.index().type().scalar, trip) * loop.step());
            Values next = splice(loop.body(), copy, build.block());
            for (Statement& exit : build.block().statements) {
                if (exit.is(Kind::Exit)) exit.operands.push_back(context.boolean(true));
            }
            if (may_exit) next.push_back(context.boolean(false));
            return next;
        });
        build.last().plain = loop.plain;
        if (!may_exit) return state;
        const Value has_exited = state.back();
        state.pop_back();
        build.exit_if(has_exited, state);
        return state;
    });
    build.last().results = loop.results;
    return std::move(build.last());
}

}  // namespace lanefold::schedule::gpu
