// A Python int that adds up small numbers (pixels, counts, products of bytes) takes 64-bit lanes.
// Over a block of iterations that cannot overflow 32 bits, half the lanes' width does as well.
#include "analysis/reduction.h"
#include "schedule/model.h"
#include "schedule/passes.h"
#include "schedule/rewrite.h"

namespace lanefold::schedule {
namespace {

using namespace ir;

constexpr int64_t shortest_block = 4096;

// The most by which one iteration changes the sum.
analysis::Wide largest_change(const analysis::Fold& fold, DependsOn& is_partial,
                              analysis::Facts& facts) {
    analysis::Wide change = 0;
    for (Value update : fold.updates)
        change += facts.interval(update[is_partial(update[0]) ? 1 : 0]).magnitude();
    return change;
}

// The next value of a sum, computed from `narrow` in its place.
Value in_32_bits(Value next, Value accumulator, Value narrow) {
    DependsOn is_partial(accumulator);
    ValueMap<Value> narrowed{{accumulator, narrow}};
    const auto operand = [&](Value value) {
        return is_partial(value) ? narrowed.at(value) : cast(Scalar::I32, value);
    };
    post_order(
        next, [&](Value value) { return narrowed.contains(value) || !is_partial(value); },
        [&](Value value) {
            narrowed[value] = value.is(Op::Select)
                                  ? select(value[0], operand(value[1]), operand(value[2]))
                                  : binary(value.op(), operand(value[0]), operand(value[1]));
        });
    return narrowed.at(next);
}

bool reads_narrow_data(const Statement& loop) {
    bool is_narrow = contains(loop.body(), Kind::Load);
    walk(loop.body(), [&](const Statement& access) {
        is_narrow &= !access.is_access() || access.array().type().bits() <= 32;
    });
    return is_narrow;
}

}  // namespace

void narrow_sums(Kernel& kernel, const target::Settings& settings) {
    rewrite_loops(
        kernel, Order::InnerFirst,
        [&](Statement& loop, analysis::Facts& facts, Builder& build) -> std::optional<Values> {
            if (loop.results.empty() || loop.marks != Marks{} || !is_innermost(loop) ||
                exits_early(loop) || contains(loop.body(), Kind::If))
                return std::nullopt;
            if (!reads_narrow_data(loop) || !facts.is_exact(loop.end() - loop.begin() + INT32_MAX))
                return std::nullopt;
            const analysis::Reductions reductions = analysis::find_reductions(loop);
            if (reductions.folds.size() != loop.results.size()) return std::nullopt;

            const analysis::Wide most_trips = facts.interval(loop.end() - loop.begin()).max;
            analysis::Wide block = INT32_MAX;
            for (const analysis::Fold& fold : reductions.folds) {
                const Value accumulator = loop.accumulators()[fold.accumulator];
                if (fold.op != Op::Add || !accumulator.type().is_integer() ||
                    accumulator.type().bits() != 64)
                    return std::nullopt;
                const analysis::Facts::Scope scope(facts);
                facts.enter(loop);
                DependsOn is_partial(accumulator);
                block =
                    std::min(block, INT32_MAX / std::max<analysis::Wide>(
                                                    largest_change(fold, is_partial, facts), 1));
            }
            if (block < shortest_block) return std::nullopt;
            // Whole vectors, and enough blocks for threads to share.
            const int64_t size = Model(settings).size(
                static_cast<int64_t>(std::min<analysis::Wide>(block, 1 << 16)) / 256 * 256);

            Context& context = build.context();
            Statement inner = loop;
            for (size_t k = 0; k < loop.results.size(); ++k) {
                const Value wide = loop.accumulators()[k];
                inner.body().arguments[1 + k] = context.variable(Scalar::I32, wide.name());
                inner.body().yields[k] =
                    in_32_bits(loop.body().yields[k], wide, inner.body().arguments[1 + k]);
                inner.results[k] = context.variable(Scalar::I32);
            }
            const auto add_block = [&](Value first, Value end, Values sums) {
                const Values parts = copy_over(
                    build, inner, first, end, Values(sums.size(), context.integer(Scalar::I32, 0)));
                for (size_t k = 0; k < sums.size(); ++k)
                    sums[k] = sums[k] + cast(sums[k].type().scalar, parts[k]);
                return sums;
            };
            const Values initial(loop.initial().begin(), loop.initial().end());
            if (most_trips <= size) return add_block(loop.begin(), loop.end(), initial);
            return loop_like(build, loop, context.i64(0), ceildiv(loop.end() - loop.begin(), size),
                             initial, [&](Value number, const Values& sums) {
                                 const Value first = loop.begin() + number * size;
                                 return add_block(first, end_of_strip(first, size, loop.end()),
                                                  sums);
                             });
        });
}

}  // namespace lanefold::schedule
