#include "schedule/gpu/partials.h"

#include <algorithm>
#include <bit>
#include <utility>

#include "schedule/gpu/grid.h"

namespace lanefold::schedule::gpu {
namespace {

using namespace ir;

constexpr int64_t words_at_once = 8;  // that a thread passes through shared memory
constexpr int most_narrow_terms = 8;

Values to_words(const Values& values) {
    Values words;
    for (Value value : values) {
        if (value.type().bits() == 64) {
            const Value bits = bitcast(Scalar::U64, value);
            words.insert(words.end(), {cast(Scalar::U32, bits), cast(Scalar::U32, bits >> 32)});
        } else {
            words.push_back(value.type().is_float() ? bitcast(Scalar::U32, value)
                                                    : cast(Scalar::U32, value));
        }
    }
    return words;
}

Values from_words(const Values& words, const Values& like) {
    Values values;
    auto word = words.begin();
    for (Value model : like) {
        const Type type = model.type();
        const Value low = *word++;
        if (type.bits() == 64) {
            values.push_back(
                bitcast(type.scalar, cast(Scalar::U64, low) | cast(Scalar::U64, *word++) << 32));
        } else {
            values.push_back(type.is_float() ? bitcast(type.scalar, low) : cast(type.scalar, low));
        }
    }
    return values;
}

}  // namespace

Partials::Partials(const Statement& loop)
    : loop_(loop), reductions_(analysis::find_reductions(loop)) {
    reductions_.require_all(loop.results.size());
    for (analysis::Fold& fold : std::exchange(reductions_.folds, {})) {
        if (!analysis::needs_order(fold, loop)) {
            reductions_.folds.push_back(std::move(fold));
            continue;
        }
        const Value before = loop.accumulators()[fold.accumulator];
        const Value after = loop.body().yields[fold.accumulator];
        const bool seeks_largest = fold.op == Op::Max;
        reductions_.choices.push_back({{fold.accumulator},
                                       seeks_largest ? before < after : after < before,
                                       Op::Lt,
                                       seeks_largest});
    }
}

Values Partials::start(const Values& initial) const {
    Values piece = initial;
    for (const analysis::Fold& fold : reductions_.folds)
        piece[fold.accumulator] = fold.start_of_piece(initial[fold.accumulator]);
    piece.resize(initial.size() + reductions_.choices.size(), loop_.index().context().i64(-1));
    return piece;
}

Values Partials::advance(Builder& build, Substitution& copy, const Values& piece,
                         Value rank) const {
    copy.set(loop_.accumulators(), std::span(piece).first(loop_.results.size()));
    splice(loop_.body(), copy, build.block());
    return step(copy, piece, rank);
}

Values Partials::step(Substitution& copy, const Values& piece, Value rank) const {
    copy.set(loop_.accumulators(), std::span(piece).first(loop_.results.size()));
    Values next = copy(loop_.body().yields);
    for (const analysis::Choice& choice : reductions_.choices)
        next.push_back(select(copy(choice.taken), rank, piece[next.size()]));
    return next;
}

Values Partials::finish(const Values& initial, const Values& whole) const {
    Values results(whole.begin(), whole.begin() + std::ssize(initial));
    for (const analysis::Fold& fold : reductions_.folds)
        results[fold.accumulator] =
            binary(fold.op, initial[fold.accumulator], whole[fold.accumulator]);
    return results;
}

Value with_fewer_widenings(Value sum) {
    const auto is_loose = [](Value it) { return it.is(Op::Cast) && it.payload() == loose_cast; };
    Values terms;
    while (sum.is(Op::Add) && (is_loose(sum[0]) || is_loose(sum[1]))) {
        const size_t term = is_loose(sum[1]) ? 1 : 0;
        terms.push_back(sum[term][0]);
        sum = sum[1 - term];
    }
    while (!terms.empty()) {
        Value few;
        for (int k = 0; k < most_narrow_terms && !terms.empty(); ++k, terms.pop_back())
            few = few ? few + terms.back() : terms.back();
        sum = sum + cast(Scalar::F64, few);
    }
    return sum;
}

Tree::Tree(Builder& build, const target::Gpu& gpu, Value thread, Value width)
    : build_(build),
      gpu_(gpu),
      thread_(thread),
      width_(cast(Scalar::U32, width)),
      subgroup_size_(std::min(gpu.subgroup_size, gpu.threads)) {
    words_ = shared_array(build.block(), build.context(), Scalar::U32,
                          {words_at_once, gpu.threads / subgroup_size_});
}

// Runs of `done` threads agree already, and the lanes of a subgroup hold `fan` such runs' pieces.
Values Tree::across_subgroup(const Partials& partials, Values piece, int done, int fan) {
    Context& context = build_.context();
    for (int mask = 1; mask < fan && !(done * mask < width_).is_false(); mask *= 2) {
        Values words = to_words(piece);
        for (Value& word : words) {
            word = build_
                       .append({Kind::Exchange,
                                {word, context.integer(Scalar::U32, mask)},
                                {context.variable(Scalar::U32)}})
                       .results[0];
        }
        const Values merged = partials.merge(piece, from_words(words, piece));
        for (size_t k = 0; k < piece.size(); ++k)
            piece[k] = select(done * mask < width_, merged[k], piece[k]);
    }
    return piece;
}

// Hands each thread the piece of another run of `done` threads of its team: with subgroups, each
// of `fan` lanes a different one, and without, the neighbouring one.
Values Tree::through_shared_memory(const Values& piece, int done, int fan) {
    const Value run = thread_ >> std::countr_zero<unsigned>(done);
    const Value choices = minimum(maximum(floordiv(width_, done), 1), fan) - 1;
    const Value source = subgroup_size_ > 1 ? (run & ~choices) | (thread_ & choices) : run ^ 1;
    Values words = to_words(piece);
    for (size_t first = 0; first < words.size(); first += words_at_once) {
        const auto batch =
            std::span(words).subspan(first, std::min<size_t>(words_at_once, words.size() - first));
        const auto at = [&](size_t k, Value place) {
            return Values{build_.context().i64(k), cast(Scalar::I64, place)};
        };
        for (size_t k = 0; k < batch.size(); ++k)
            build_.store(words_, at(k, run), batch[k], eq(thread_ & (done - 1), 0));
        shared_barrier(build_);
        for (size_t k = 0; k < batch.size(); ++k) batch[k] = build_.load(words_, at(k, source));
        shared_barrier(build_);
    }
    return from_words(words, piece);
}

Values Tree::merge(const Partials& partials, Values piece) {
    piece = across_subgroup(partials, std::move(piece), 1, subgroup_size_);
    for (int done = subgroup_size_; done < gpu_.threads;) {
        const int fan = std::min(std::max(subgroup_size_, 2), gpu_.threads / done);
        const auto round = [&] {
            const Values other = through_shared_memory(piece, done, fan);
            return subgroup_size_ > 1 ? across_subgroup(partials, other, done, fan)
                                      : partials.merge(piece, other);
        };
        const Value is_needed = done < width_;
        piece =
            is_needed.is_true() ? round() : build_.branch(is_needed, round, [&] { return piece; });
        done *= fan;
    }
    return piece;
}

}  // namespace lanefold::schedule::gpu
