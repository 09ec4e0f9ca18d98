// A time loop that ends in `a, b = b, a` uses other arrays in every step, which hides all reuse
// between steps. Two steps together leave the arrays where they were.
#include <algorithm>

#include "schedule/passes.h"
#include "schedule/rewrite.h"

namespace lanefold::schedule {
namespace {

using namespace ir;

// Two steps leave it as it was.
bool returns(Value accumulator, const Statement& loop) {
    Substitution step;
    step.set(loop.accumulators(), loop.body().yields);
    return step(accumulator).is(Op::Variable) && step(step(accumulator)).is(accumulator);
}

bool swaps_arrays(const Statement& loop) {
    bool has_array = false;
    for (const Value accumulator : loop.accumulators()) {
        if (!accumulator.type().is_pointer()) continue;
        if (!returns(accumulator, loop)) return false;
        has_array = true;
    }
    return has_array;
}

// A nest, whose rows later steps may reuse, or a recurrence, which they may overlap.
bool gains_from_later_steps(const Statement& statement) {
    if (!is_counted(statement)) return false;
    bool gains = !is_innermost(statement) || !statement.results.empty();
    walk(statement.body(), [&](const Statement& load) {
        walk(statement.body(), [&](const Statement& store) {
            gains |= load.is(Kind::Load) && store.is(Kind::Store) && load.array().is(store.array());
        });
    });
    return gains;
}

Values in_pairs(const Statement& loop, Builder& build) {
    const auto run_step = [&](Value index, const Values& before) {
        Substitution renaming;
        renaming.set(loop.index(), index);
        renaming.set(loop.accumulators(), before);
        return splice(loop.body(), renaming, build.block());
    };
    const Values initial(loop.initial().begin(), loop.initial().end());
    std::vector<size_t> changing;
    for (size_t k = 0; k < initial.size(); ++k) {
        if (!returns(loop.accumulators()[k], loop)) changing.push_back(k);
    }
    const auto part_of = [&](const Values& all) {
        Values part;
        for (const size_t k : changing) part.push_back(all[k]);
        return part;
    };
    const auto with = [&](const Values& part) {
        Values all = initial;
        for (size_t k = 0; k < part.size(); ++k) all[changing[k]] = part[k];
        return all;
    };
    const Value steps = cast(Scalar::U64, maximum(loop.end(), loop.begin()) - loop.begin());
    Values after_pairs =
        with(loop_like(build, loop, build.context().i64(0), cast(Scalar::I64, floordiv(steps, 2)),
                       part_of(initial), [&](Value pair, const Values& before) {
                           const Value index = loop.begin() + pair * 2;
                           return part_of(run_step(index + 1, run_step(index, with(before))));
                       }));
    build.last().derived = loop.derived;
    Values results = build.branch(
        eq(mod(steps, 2), 1), [&] { return run_step(loop.end() - 1, after_pairs); },
        [&] { return after_pairs; });
    build.last().rare = true;
    return results;
}

}  // namespace

void unswap(Kernel& kernel, const target::Settings&) {
    rewrite_loops(kernel, Order::OuterFirst,
                  [](Statement& loop, analysis::Facts&, Builder& build) -> std::optional<Values> {
                      if (loop.marks != Marks{} || exits_early(loop) || !swaps_arrays(loop) ||
                          std::ranges::none_of(loop.body().statements, gains_from_later_steps))
                          return std::nullopt;
                      return in_pairs(loop, build);
                  });
}

}  // namespace lanefold::schedule
