#include "schedule/threads.h"

#include "analysis/reduction.h"

namespace lanefold::schedule {
namespace {

using namespace ir;

constexpr int64_t most_chunks = 128;
constexpr double longest_chunk_that_may_raise = 0x1p28;  // cycles
constexpr double trips_when_unknown = 16;

class WorkCounter {
public:
    WorkCounter(const Statement& root, const ValueMap<double>& own_cycles)
        : context_(root.index().context()),
          own_cycles_(own_cycles),
          is_local_(defined_within(root)) {}

    // Inner bounds are taken at the middle of the loops around them, which is right for triangles.
    Value of(const Statement& loop) {
        Value trips = context_.real(Scalar::F32, trips_when_unknown);
        if (loop.is(Kind::For)) {
            const Value begin = midway_(loop.begin());
            const Value count = midway_(loop.end()) - begin;
            if (!is_local_(count)) trips = maximum(cast(Scalar::F32, count), 0.0);
            midway_.set(loop.index(), begin + floordiv(count, 2));
        }
        const auto own = loop.body().arguments.empty() ? own_cycles_.end()
                                                       : own_cycles_.find(loop.body().arguments[0]);
        return trips * (of(loop.body()) + (own == own_cycles_.end() ? 1.0 : own->second));
    }

private:
    Value of(const Block& block) {
        Value cycles = context_.real(Scalar::F32, 0);
        for (const Statement& statement : block.statements) {
            if (statement.is_loop() && !statement.rare) cycles = cycles + of(statement);
            for (size_t k = statement.rare ? 1 : 0; k < 2 && statement.is(Kind::If); ++k)
                cycles = cycles + of(statement.blocks[k]);
        }
        return cycles;
    }

    Context& context_;
    const ValueMap<double>& own_cycles_;
    Dependence is_local_;
    Substitution midway_;
};

Values merged(const analysis::Reductions& reductions, Values earlier, const Values& later) {
    for (const analysis::Fold& fold : reductions.folds) {
        earlier[fold.accumulator] =
            binary(fold.op, earlier[fold.accumulator], later[fold.accumulator]);
    }
    for (const analysis::Choice& choice : reductions.choices) {
        const Value replaces = choice.prefers(earlier[choice.members[0]], later[choice.members[0]]);
        for (size_t member : choice.members)
            earlier[member] = select(replaces, later[member], earlier[member]);
    }
    return earlier;
}

}  // namespace

Value cycles_of(const Statement& loop, const ValueMap<double>& own_cycles) {
    return WorkCounter(loop, own_cycles).of(loop);
}

Values build_threaded(Builder& build, const Statement& loop, const Threading& threading,
                      const RangeBuilder& range) {
    Context& context = build.context();
    const Value zero = context.i64(0);
    const Values initial(loop.initial().begin(), loop.initial().end());
    const Value granules = maximum(floordiv(loop.end() - loop.begin(), threading.granule), 1);
    // Min keeps its first operand against a NaN, which infinite work times no trips gives.
    const Value worth =
        cast(Scalar::I32, minimum(double{most_chunks}, threading.cycles * (1 / cycles_per_chunk)));
    Value chunks = maximum(minimum(cast(Scalar::I64, worth), most_chunks), 1);
    if (may_raise(loop)) {
        // An error waits for the chunks in progress, so none may be long, or else there is only
        // one.
        const Value short_ones = cast(
            Scalar::I64, minimum(0x1p24, threading.cycles * (1 / longest_chunk_that_may_raise)));
        chunks = initial.empty() ? maximum(chunks, short_ones)
                                 : select(short_ones > most_chunks * 64, 1, chunks);
    }
    chunks = minimum(chunks, granules);

    const auto in_chunks = [&] {
        const analysis::Reductions reductions = analysis::find_reductions(loop);
        Values start = initial;
        for (const analysis::Fold& fold : reductions.folds)
            start[fold.accumulator] = fold.start_of_piece(initial[fold.accumulator]);
        Values partials;
        for (Value value : initial) {
            const Value memory = build.allocate(context.i64(most_chunks * value.type().bytes()));
            partials.push_back(
                row_major_array(value.type().scalar, memory, Values{context.i64(most_chunks)}));
        }
        loop_like(build, loop, zero, chunks, {}, [&](Value chunk, const Values&) {
            const auto border = [&](Value number) {
                return loop.begin() + (floordiv(granules, chunks) * number +
                                       minimum(number, mod(granules, chunks))) *
                                          threading.granule;
            };
            // The clamps change nothing, but let later passes see that the range is within the
            // loop's.
            const Value end =
                minimum(select(eq(chunk + 1, chunks), loop.end(), border(chunk + 1)), loop.end());
            const Values results = range(maximum(border(chunk), loop.begin()), end, start);
            for (size_t k = 0; k < results.size(); ++k)
                build.store(partials[k], {chunk}, results[k]);
            return Values{};
        });
        build.last().marks.threaded = true;
        if (initial.empty()) return Values{};
        return loop_like(build, loop, zero, chunks, initial,
                         [&](Value chunk, const Values& so_far) {
                             Values piece;
                             for (Value partial : partials)
                                 piece.push_back(build.load(partial, {chunk}));
                             return merged(reductions, so_far, piece);
                         });
    };
    if (!threading.with_inline_copy) return in_chunks();
    Values results = build.branch(threading.cycles >= 2 * cycles_per_chunk, in_chunks,
                                  [&] { return range(loop.begin(), loop.end(), initial); });
    build.last().rare = true;
    return results;
}

}  // namespace lanefold::schedule
