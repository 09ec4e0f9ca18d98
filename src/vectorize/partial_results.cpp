#include "vectorize/partial_results.h"

#include <algorithm>
#include <numeric>

namespace lanefold::vectorize {

using namespace ir;

static bool is_widened(Value value) {
    return value.is(Op::Cast) && value[0].type().is_integer() &&
           value[0].type().bits() < value.type().bits();
}

static bool is_widening_product(Value value) {
    return value.is(Op::Mul) && is_widened(value[0]) && is_widened(value[1]);
}

// `narrow` multiplies in the fewest bits, but dot-product instructions multiply in the sum's.
static Value with_wide_factors(Value term) {
    if (!is_widened(term) || !is_widening_product(term[0])) return term;
    const Value a = term[0][0][0];
    const Value b = term[0][1][0];
    // Twice the bits hold a product exactly, as unsigned only if both factors are.
    const bool is_exact =
        a.type().bits() + b.type().bits() <= term[0].type().bits() &&
        (a.type().is_unsigned() && b.type().is_unsigned()) == term[0].type().is_unsigned();
    return is_exact ? cast(term.type().scalar, a) * cast(term.type().scalar, b) : term;
}

// A sum may take its terms in any lane. Adding neighbouring products of narrow integers first is
// the form of the widening dot-product instructions, and leaves half the lanes to add.
static Value sum_in_pairs(Value sum, Value next) {
    const Type type = sum.type();
    if (type.scalar != Scalar::I32 || type.lanes < 16 || !next.is(Op::Add) ||
        !(next[0].is(sum) || next[1].is(sum)))
        return {};
    const Value product = with_wide_factors(next[next[0].is(sum) ? 1 : 0]);
    if (!is_widening_product(product)) return {};
    const auto lanes = [&](int count, int first, int step) {
        std::vector<int> pattern(count);
        for (int k = 0; k < count; ++k) pattern[k] = first + k * step;
        return pattern;
    };
    const int half = type.lanes / 2;
    const Value pairs =
        shuffle(product, product, lanes(half, 0, 2)) + shuffle(product, product, lanes(half, 1, 2));
    return sum + shuffle(pairs, sum.context().literal(pairs.type(), 0), lanes(type.lanes, 0, 1));
}

static Value gathered(Value sum, Value terms) {
    if (!sum.type().is_vector()) return sum + reduce(Op::Add, terms);
    if (terms.type().lanes == sum.type().lanes) return sum + terms;
    return make(Op::AddPartial, sum.type(), std::array{sum, terms});
}

static Value tree_sum(std::span<const Value> terms) {
    const size_t half = terms.size() / 2;
    return half == 0 ? terms[0] : tree_sum(terms.first(half)) + tree_sum(terms.subspan(half));
}

PartialResults::PartialResults(const Statement& loop, const analysis::Reductions& reductions,
                               const Values& initial, Shape shape, const target::Machine& machine)
    : loop_(loop),
      reductions_(reductions),
      initial_(initial),
      lanes_(shape.lanes),
      has_reductions_(machine.folds_tails()),
      is_gathered_(initial.size()),
      counted_(initial.size()) {
    Piece start;
    for (Value value : initial) start.push_back(splat(value, lanes_));
    for (const analysis::Fold& fold : reductions.folds) {
        const Value first = fold.start_of_piece(initial[fold.accumulator]);
        const bool is_whole_sum = fold.op == Op::Add && first.type().is_integer();
        if (machine.counts_in_scalar(lanes_, first.type().bytes()))
            counted_[fold.accumulator] = analysis::counted_condition(loop, fold.accumulator);
        const int lanes = counted_[fold.accumulator] ? 1
                          : is_whole_sum ? machine.lanes_of_sum(lanes_, first.type().bytes())
                                         : lanes_;
        is_gathered_[fold.accumulator] = lanes < lanes_;
        start[fold.accumulator] = splat(first, lanes);
    }
    for (const analysis::Choice& choice : reductions.choices) {
        const int bits = std::max(32, initial[choice.members[0]].type().bits());
        start.push_back(loop.index().context().integer({integer_scalar(bits, true), lanes_}, -1));
    }
    copies_.assign(shape.copies, start);
}

Values PartialResults::flat() const {
    Values values;
    for (const Piece& piece : copies_) values.insert(values.end(), piece.begin(), piece.end());
    return values;
}

void PartialResults::assign(std::span<const Value> flat) {
    auto next = flat.begin();
    for (Piece& piece : copies_) {
        for (Value& value : piece) value = *next++;
    }
}

void PartialResults::enter(Widener& widener) const {
    for (size_t k = 0; k < initial_.size(); ++k) {
        Parts parts;
        const Value zero = initial_[k].context().literal(initial_[k].type().with_lanes(lanes_), 0);
        for (const Piece& piece : copies_) parts.push_back(is_gathered_[k] ? zero : piece[k]);
        widener.bind(loop_.accumulators()[k], std::move(parts));
    }
}

void PartialResults::advance(Widener& widener, Value done, const Parts& in_range) {
    const auto is_sum = [&](size_t k) {
        return std::any_of(reductions_.folds.begin(), reductions_.folds.end(),
                           [&](const analysis::Fold& fold) { return fold.accumulator == k; });
    };
    const bool is_whole_step = std::ranges::all_of(in_range, &Value::is_true);
    for (size_t copy = 0; copy < copies_.size(); ++copy) {
        Piece& piece = copies_[copy];
        size_t k = 0;
        for (Value yield : loop_.body().yields) {
            // Widening costs more than adding, so the first copy takes the terms of all.
            if (const Value term = analysis::loose_term(loop_, k); term && is_whole_step) {
                if (copy == 0)
                    piece[k] = piece[k] + cast(Scalar::F64, tree_sum(widener.wide(term)));
                ++k;
                continue;
            }
            if (counted_[k]) {
                const Value holds = in_range[copy] & widener.wide(counted_[k])[copy];
                piece[k] = gathered(piece[k], cast(piece[k].type().scalar, holds));
                ++k;
                continue;
            }
            const Value next = widener.wide(yield)[copy];
            const Value paired = in_range[copy].is_true() && is_sum(k) && !is_gathered_[k]
                                     ? sum_in_pairs(piece[k], next)
                                     : Value();
            piece[k] = is_gathered_[k]
                           ? gathered(piece[k], select(in_range[copy], with_wide_factors(next), 0))
                       : paired ? paired
                                : select(in_range[copy], next, piece[k]);
            ++k;
        }
        for (const analysis::Choice& choice : reductions_.choices) {
            const Value position =
                ramp(cast(piece[k].type().scalar, done) + copy * lanes_, 1, lanes_);
            piece[k] =
                select(in_range[copy] & widener.wide(choice.taken)[copy], position, piece[k]);
            ++k;
        }
    }
}

void PartialResults::narrow_to(int lanes) {
    while (copies_.size() > 1) {
        const size_t half = (copies_.size() + 1) / 2;
        for (size_t k = half; k < copies_.size(); ++k)
            copies_[k - half] = reductions_.merge(copies_[k - half], copies_[k]);
        copies_.resize(half);
    }
    while (lanes_ > lanes) {
        lanes_ /= 2;
        const auto half_from = [&](int first) {
            std::vector<int> pattern(lanes_);
            std::iota(pattern.begin(), pattern.end(), first);
            Piece half;
            for (Value value : copies_[0]) {
                // A sum that is narrow already goes whole into the lower half.
                const Value whole = first == 0 ? value : value.context().literal(value.type(), 0);
                half.push_back(value.type().lanes > lanes_ ? shuffle(value, value, pattern)
                                                           : whole);
            }
            return half;
        };
        copies_[0] = reductions_.merge(half_from(0), half_from(lanes_));
    }
}

Values PartialResults::finish() {
    // Halving by hand lets the emitter overlap the chains of jammed rows.
    narrow_to(has_reductions_ && reductions_.choices.empty() ? lanes_ : 1);
    Values results(copies_[0].begin(), copies_[0].begin() + initial_.size());
    for (const analysis::Fold& fold : reductions_.folds) {
        results[fold.accumulator] =
            binary(fold.op, initial_[fold.accumulator], reduce(fold.op, results[fold.accumulator]));
    }
    return results;
}

}  // namespace lanefold::vectorize
