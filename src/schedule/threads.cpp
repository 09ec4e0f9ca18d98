#include "schedule/threads.h"

#include <algorithm>

namespace lanefold::schedule {
namespace {

using namespace ir;

constexpr double longest_chunk_that_may_raise = 0x1p28;  // cycles
constexpr double enough_chunks = 16;

}  // namespace

Values merged(const analysis::Reductions& reductions, Values earlier, const Values& later) {
    reductions.require_all(earlier.size());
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

std::span<const Statement> leading_loads(const Statement& loop) {
    const std::vector<Statement>& body = loop.body().statements;
    DependsOn is_carried(ValueSet(loop.accumulators().begin(), loop.accumulators().end()));
    return {body.begin(), std::ranges::find_if(body, [&](const Statement& load) {
                return !load.is(Kind::Load) ||
                       std::ranges::any_of(load.operands, std::ref(is_carried));
            })};
}

Substitution repeat_leading_loads(Builder& build, const Statement& loop, Value index, Value gate) {
    Substitution there;
    there.set(loop.index(), index);
    for (const Statement& load : leading_loads(loop)) {
        Statement& copy = build.append(clone(load, there));
        copy.set_gate(gate & copy.gate());
        if (copy.fallback().is(Op::Invalid))
            copy.set_fallback(build.context().literal(copy.fallback().type(), 0));
    }
    return there;
}

Values start_of_piece(const analysis::Reductions& reductions, Values initial) {
    for (const analysis::Fold& fold : reductions.folds)
        initial[fold.accumulator] = fold.start_of_piece(initial[fold.accumulator]);
    return initial;
}

Pieces::Pieces(const Statement& loop, Value wanted, int64_t granule)
    : loop_(loop),
      granule_(granule),
      granules_(maximum(floordiv(loop.end() - loop.begin(), granule), 1)),
      count_(minimum(maximum(wanted, 1), granules_)) {}

Value Pieces::border(Value piece) const {
    const Value before =
        floordiv(granules_, count_) * piece + minimum(piece, mod(granules_, count_));
    return loop_.begin() + before * granule_;
}

// The clamps change nothing, but let later passes see that the range is within the loop's.
Value Pieces::begin(Value piece) const { return maximum(border(piece), loop_.begin()); }
Value Pieces::end(Value piece) const {
    return minimum(select(eq(piece + 1, count_), loop_.end(), border(piece + 1)), loop_.end());
}

Values build_pieces(Builder& build, const Statement& loop, Value count,
                    const analysis::Reductions& reductions,
                    const std::function<Values(Value, const Values&)>& piece) {
    Context& context = build.context();
    const Value zero = context.i64(0);
    const Values initial(loop.initial().begin(), loop.initial().end());
    Values partials;
    for (Value value : initial) {
        const Value memory = build.allocate(context.i64(most_chunks * value.type().bytes()));
        partials.push_back(
            row_major_array(value.type().scalar, memory, Values{context.i64(most_chunks)}));
    }
    loop_like(build, loop, zero, count, {}, [&](Value number, const Values&) {
        const Values results = piece(number, start_of_piece(reductions, initial));
        for (size_t k = 0; k < results.size(); ++k) build.store(partials[k], {number}, results[k]);
        return Values{};
    });
    build.last().marks.threaded = true;
    if (initial.empty()) return {};
    return loop_like(build, loop, zero, count, initial, [&](Value number, const Values& so_far) {
        Values results;
        for (Value partial : partials) results.push_back(build.load(partial, {number}));
        return merged(reductions, so_far, results);
    });
}

Values build_threaded(Builder& build, const Statement& loop, const Threading& threading,
                      const Model& model, const RangeBuilder& range) {
    const Values initial(loop.initial().begin(), loop.initial().end());
    // Each chunk starts with cold prefetchers, so once there are enough to share out, they grow in
    // length as well as in number.
    const Value repaid = threading.cycles * (1 / model.cycles_per_chunk());
    Value chunks = whole_number(minimum(repaid, sqrt(repaid * enough_chunks)), most_chunks);
    chunks = chunks & ~1;  // threads mostly come in pairs, and an odd chunk would leave one idle
    if (may_raise(loop)) {
        // An error waits for the chunks in progress, so none may be long, or else there is only
        // one.
        const Value short_ones =
            whole_number(threading.cycles * (1 / longest_chunk_that_may_raise), 1 << 24);
        chunks = initial.empty() ? maximum(chunks, short_ones)
                                 : select(short_ones > most_chunks * 64, 1, chunks);
    }
    // An inner loop is cut only where each piece of those around it is a single iteration, so the
    // chunks are still in source order.
    std::vector<Pieces> pieces{Pieces(loop, chunks, threading.granule)};
    Value count = pieces[0].count();
    for (const InnerCut& inner : threading.inner)
        count =
            count * pieces.emplace_back(inner.loop, floordiv(chunks, count), inner.granule).count();

    const auto run = [&](Value chunk, const Values& start) {
        Substitution borders;
        for (size_t k = threading.inner.size(); k > 0; --k) {
            const InnerCut& inner = threading.inner[k - 1];
            const Value piece = chunk ? mod(chunk, pieces[k].count()) : chunk;
            borders.set(inner.begin, chunk ? pieces[k].begin(piece) : inner.loop.begin());
            borders.set(inner.end, chunk ? pieces[k].end(piece) : inner.loop.end());
            if (chunk) chunk = floordiv(chunk, pieces[k].count());
        }
        std::vector<Statement>& statements = build.block().statements;
        const size_t first = statements.size();
        Values results = chunk ? range(pieces[0].begin(chunk), pieces[0].end(chunk), start)
                               : range(loop.begin(), loop.end(), start);
        for (size_t k = first; k < statements.size() && !threading.inner.empty(); ++k)
            borders.apply(statements[k]);
        return results;
    };
    const auto in_chunks = [&] {
        return build_pieces(build, loop, count, threading.reductions, run);
    };
    if (!threading.with_inline_copy) return in_chunks();
    Values results = build.branch(threading.cycles >= 2 * model.cycles_per_chunk(), in_chunks,
                                  [&] { return run({}, initial); });
    build.last().rare = true;
    return results;
}

// Min keeps its first operand against a NaN, which infinite work times no trips gives.
Value whole_number(Value estimate, int32_t most) {
    const Value rounded = cast(Scalar::I32, minimum(static_cast<double>(most), estimate));
    return minimum(cast(Scalar::I64, rounded), most);
}

void rewrite_outer_loops(Kernel& kernel, const LoopTest& is_candidate,
                         const LoopRewrite& sequential, const LoopRewrite& parallel) {
    rewrite_loops(
        kernel, Order::OuterFirst,
        [&](Statement& loop, analysis::Facts& facts, Builder& build) -> std::optional<Values> {
            const auto suits = [&](const Statement& statement) {
                return is_counted(statement) && statement.no_overlap &&
                       statement.marks == Marks{} && !exits_early(statement) &&
                       is_candidate(statement);
            };
            const bool is_suited = suits(loop);
            bool holds_one = is_suited;
            walk(loop.body(),
                 [&](const Statement& inner) { holds_one = holds_one || suits(inner); });
            if (!holds_one || loop.marks != Marks{}) return build.append(std::move(loop)).results;
            Summary summary(loop, facts);
            if (!summary.is_parallel())
                return is_suited && sequential ? sequential(loop, facts, build) : std::nullopt;
            if (exits_early(loop) || !summary.reductions().recurrences.empty()) return std::nullopt;
            if (is_suited && parallel) {
                if (auto results = parallel(loop, facts, build)) return results;
            }
            return build.append(std::move(loop)).results;
        });
}

void rewrite_sequential_loops(Kernel& kernel, const LoopTest& is_candidate,
                              const LoopRewrite& rewrite) {
    rewrite_outer_loops(kernel, is_candidate, rewrite, {});
}

void rewrite_parallel_loops(Kernel& kernel, const LoopTest& is_candidate,
                            const LoopRewrite& rewrite) {
    rewrite_outer_loops(kernel, is_candidate, {}, rewrite);
}

}  // namespace lanefold::schedule
