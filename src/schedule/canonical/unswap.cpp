// A time loop that ends in `a, b = b, a` uses other arrays in every step, which hides all reuse
// between steps. Two steps together leave the arrays where they were.
#include <algorithm>

#include "schedule/passes.h"
#include "schedule/rewrite.h"

namespace lanefold::schedule {
namespace {

using namespace ir;

bool only_swaps_arrays(const Statement& loop) {
    const auto accumulators = loop.accumulators();
    Substitution step;
    step.set(accumulators, loop.body().yields);
    const auto returns = [&](Value accumulator) {
        return step(accumulator).is(Op::Variable) && step(step(accumulator)).is(accumulator);
    };
    const auto is_array = [](Value accumulator) { return accumulator.type().is_pointer(); };
    return std::all_of(accumulators.begin(), accumulators.end(), returns) &&
           std::any_of(accumulators.begin(), accumulators.end(), is_array);
}

}  // namespace

void unswap(Kernel& kernel, const target::Settings&) {
    rewrite_loops(
        kernel, Order::OuterFirst,
        [](Statement& loop, analysis::Facts&, Builder& build) -> std::optional<Values> {
            const auto& body = loop.body().statements;
            const auto is_sweep = [](const Statement& statement) {
                return is_counted(statement) && !is_innermost(statement);
            };
            if (loop.marks != Marks{} || exits_early(loop) ||
                std::ranges::none_of(body, is_sweep) || !only_swaps_arrays(loop))
                return std::nullopt;

            const auto run_step = [&](Value index, const Values& arrays) {
                Substitution renaming;
                renaming.set(loop.index(), index);
                renaming.set(loop.accumulators(), arrays);
                return splice(loop.body(), renaming, build.block());
            };
            Values initial(loop.initial().begin(), loop.initial().end());
            const Value steps = cast(Scalar::U64, maximum(loop.end(), loop.begin()) - loop.begin());
            loop_like(build, loop, build.context().i64(0), cast(Scalar::I64, floordiv(steps, 2)),
                      {}, [&](Value pair, const Values&) {
                          const Value index = loop.begin() + pair * 2;
                          run_step(index + 1, run_step(index, initial));
                          return Values{};
                      });
            build.last().position = loop.position;
            Values results = build.branch(
                eq(mod(steps, 2), 1), [&] { return run_step(loop.end() - 1, initial); },
                [&] { return initial; });
            build.last().rare = true;
            return results;
        });
}

}  // namespace lanefold::schedule
