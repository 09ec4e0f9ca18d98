#include "vectorize/partial_results.h"

#include <numeric>

namespace lanefold::vectorize {

using namespace ir;

PartialResults::PartialResults(const Statement& loop, const analysis::Reductions& reductions,
                               const Values& initial, Shape shape)
    : loop_(loop), reductions_(reductions), initial_(initial), lanes_(shape.lanes) {
    Piece start = initial;
    for (const analysis::Fold& fold : reductions.folds)
        start[fold.accumulator] = fold.start_of_piece(initial[fold.accumulator]);
    for (const analysis::Choice& choice : reductions.choices) {
        const int bits = std::max(32, initial[choice.members[0]].type().bits());
        start.push_back(loop.index().context().integer(integer_scalar(bits, true), -1));
    }
    for (Value& value : start) value = splat(value, lanes_);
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
        for (const Piece& piece : copies_) parts.push_back(piece[k]);
        widener.bind(loop_.accumulators()[k], std::move(parts));
    }
}

void PartialResults::advance(Widener& widener, Value done, const Parts& in_range) {
    for (size_t copy = 0; copy < copies_.size(); ++copy) {
        Piece& piece = copies_[copy];
        size_t k = 0;
        for (Value yield : loop_.body().yields) {
            piece[k] = select(in_range[copy], widener.wide(yield)[copy], piece[k]);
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

PartialResults::Piece PartialResults::merge(const Piece& a, const Piece& b) const {
    Piece merged = a;
    for (const analysis::Fold& fold : reductions_.folds) {
        merged[fold.accumulator] = binary(fold.op, a[fold.accumulator], b[fold.accumulator]);
    }
    size_t position = initial_.size();
    for (const analysis::Choice& choice : reductions_.choices) {
        // Deciding as the loop would have keeps the right one of equal keys, and of two zeros.
        const size_t key = choice.members[0];
        const Value b_wins = select(a[position] < b[position], choice.prefers(a[key], b[key]),
                                    ~choice.prefers(b[key], a[key]));
        for (size_t member : choice.members) merged[member] = select(b_wins, b[member], a[member]);
        merged[position] = select(b_wins, b[position], a[position]);
        ++position;
    }
    return merged;
}

void PartialResults::narrow_to(int lanes) {
    while (copies_.size() > 1) {
        const size_t half = (copies_.size() + 1) / 2;
        for (size_t k = half; k < copies_.size(); ++k)
            copies_[k - half] = merge(copies_[k - half], copies_[k]);
        copies_.resize(half);
    }
    while (lanes_ > lanes) {
        lanes_ /= 2;
        const auto half_from = [&](int first) {
            std::vector<int> pattern(lanes_);
            std::iota(pattern.begin(), pattern.end(), first);
            Piece half;
            for (Value value : copies_[0]) half.push_back(shuffle(value, value, pattern));
            return half;
        };
        copies_[0] = merge(half_from(0), half_from(lanes_));
    }
}

Values PartialResults::finish() {
    narrow_to(1);
    Values results(copies_[0].begin(), copies_[0].begin() + initial_.size());
    for (const analysis::Fold& fold : reductions_.folds) {
        results[fold.accumulator] =
            binary(fold.op, initial_[fold.accumulator], results[fold.accumulator]);
    }
    return results;
}

}  // namespace lanefold::vectorize
