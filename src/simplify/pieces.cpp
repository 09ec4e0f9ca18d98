// In n trips, (shift + i) % n wraps at most once, and the remainder of the first trip tells where.
// So k wraps make k + 1 pieces. A last one, as the loop was, takes any trips beyond n, or all of
// them if shift + i overflows.
#include "simplify/pieces.h"

#include <algorithm>

#include "ir/operations.h"
#include "ir/walk.h"

namespace lanefold::simplify {
namespace {

using analysis::Facts;
using analysis::Polynomial;
using ir::Op;
using ir::Scalar;
using ir::Statement;
using ir::Value;
using ir::Values;

constexpr size_t max_wraps = 4;
constexpr int64_t shortest_ring = 4096;

std::optional<Wrap> as_wrap(Value remainder, const Statement& loop, ir::DependsOn& varies,
                            Facts& facts) {
    const Value divisor = remainder[1];
    if (remainder.type() == Scalar::U64 || varies(divisor)) return {};
    const Value index = cast(remainder.type().scalar, loop.index());
    const Polynomial dividend = Polynomial::of(remainder[0]);
    const int64_t slope = dividend.coefficient_of(index).as_constant().value_or(0);
    const Polynomial shift = dividend.without(index);
    if ((slope != 1 && slope != -1) || std::ranges::any_of(shift.atoms(), std::ref(varies)))
        return {};
    // A small shift makes a thin border.
    if (const auto known = shift.as_constant();
        known && -max_border_width <= *known && *known <= max_border_width) {
        return {};
    }
    // A short table of a fixed length is likely to be gone through many times.
    if (divisor.as_integer().value_or(INT64_MAX) < shortest_ring &&
        !facts.proves(loop.end() - loop.begin() <= cast(Scalar::I64, divisor))) {
        return {};
    }
    if (!facts.proves(0 < divisor) || facts.proves((0 <= remainder[0]) & (remainder[0] < divisor)))
        return {};
    return Wrap{remainder, slope == 1};
}

Value at_first_trip(Value value, const Statement& loop) {
    ir::Substitution first;
    first.set(loop.index(), loop.begin());
    return cast(Scalar::I64, first(value));
}

// The trips, from the first on, in which no subscript wraps twice.
struct Reach {
    Value trips;
    Value fits;  // no dividend overflows in them
    bool is_all = true;
    bool may_often_overflow = false;  // as an unsigned difference does
};

Reach reach_of(const Statement& loop, const std::vector<Wrap>& wraps, Facts& facts) {
    const Facts::Scope scope(facts);
    facts.enter(loop);
    const Value all = loop.end() - loop.begin();
    Reach reach{all, all.context().boolean(true)};
    for (const Wrap& wrap : wraps) {
        const Value divisor = cast(Scalar::I64, wrap.remainder[1]);
        if (facts.proves(all <= divisor)) continue;
        reach.trips = minimum(reach.trips, divisor);
        reach.is_all = false;
    }
    reach.trips = maximum(reach.trips, 0);
    for (const Wrap& wrap : wraps) {
        const Value dividend = wrap.remainder[0];
        if (dividend.type() == Scalar::I64 && facts.is_exact(dividend)) continue;
        const auto range = analysis::Interval::of(dividend.type());
        const Value first = at_first_trip(dividend, loop);
        const Value fits = wrap.rises ? first <= static_cast<int64_t>(range.max) - reach.trips
                                      : static_cast<int64_t>(range.min) + reach.trips <= first;
        reach.fits = reach.fits & fits;
        reach.may_often_overflow |= !dividend.type().is_signed();
    }
    return reach;
}

}  // namespace

void add_piece(std::vector<Statement>& pieces, const Statement& loop, Value begin, Value end,
               bool is_plain) {
    ir::Substitution fresh;
    Statement piece = clone(loop, fresh);
    piece.set_begin(begin);
    piece.set_end(end);
    if (!pieces.empty()) std::ranges::copy(pieces.back().results, piece.operands.begin() + 3);
    if (is_plain) leave_plain(piece);
    pieces.push_back(std::move(piece));
}

Values moving_remainders(const Statement& loop) {
    ir::DependsOn follows(loop.index());
    ir::ValueSet seen;
    Values found;
    const auto is_done = [&](Value node) { return seen.contains(node) || !follows(node); };
    ir::walk(loop.body(), [&](const Statement& statement) {
        if (!statement.is_access()) return;
        for (const Value subscript : statement.subscripts()) {
            ir::post_order(subscript, is_done, [&](Value node) {
                seen.insert(node);
                if (node.is(Op::Mod) && node.type().is_integer() && !node.type().is_vector())
                    found.push_back(node);
            });
        }
    });
    return found;
}

std::vector<Wrap> wraps_of(const Statement& loop, Facts& facts) {
    const Values remainders = moving_remainders(loop);
    if (remainders.empty() || !facts.is_exact(loop.end() - loop.begin())) return {};
    const Facts::Scope scope(facts);
    facts.enter(loop);
    ir::DependsOn varies(defined_within(loop));
    std::vector<Wrap> wraps;
    for (const Value remainder : remainders) {
        if (const auto wrap = as_wrap(remainder, loop, varies, facts)) wraps.push_back(*wrap);
    }
    if (wraps.size() > max_wraps) wraps.clear();
    return wraps;
}

std::vector<Statement> split_at_wraps(const Statement& loop, const std::vector<Wrap>& wraps,
                                      Facts& facts) {
    const Reach reach = reach_of(loop, wraps, facts);
    const Value trip = loop.index() - loop.begin();
    const auto index_at = [&](Value trips) { return loop.begin() + select(reach.fits, trips, 0); };
    std::vector<Statement> pieces;
    Value start = trip.context().i64(0);
    for (size_t piece = 0; piece <= wraps.size(); ++piece) {
        Value end = reach.trips;
        ir::Substitution plain;
        for (const auto& [remainder, rises] : wraps) {
            const Value divisor = cast(Scalar::I64, remainder[1]);
            const Value first = at_first_trip(remainder, loop);
            // With no trips the divisor may be anything.
            const Value cut = maximum(rises ? divisor - first : first + 1, 0);
            // Each piece ends at a cut, so only those in the middle need ask which are behind.
            const Value is_behind = piece == 0 || piece == wraps.size()
                                        ? trip.context().boolean(piece > 0)
                                        : cut <= start;
            const Value lap = select(is_behind, divisor, 0);
            const Value position = rises ? first - lap + trip : first + lap - trip;
            plain.set(remainder, cast(remainder.type().scalar, position));
            plain.set(cast(Scalar::I64, remainder), position);
            if (!is_behind.is_true()) end = select(is_behind, end, minimum(end, cut));
        }
        Statement unwrapped = loop;
        plain.apply(unwrapped.body());
        add_piece(pieces, unwrapped, piece == 0 ? loop.begin() : index_at(start), index_at(end),
                  false);
        start = end;
    }
    if (!reach.is_all || !reach.fits.is_true()) {
        add_piece(pieces, loop, index_at(start), loop.end(),
                  reach.is_all && !reach.may_often_overflow);
    }
    pieces.back().results = loop.results;
    return pieces;
}

}  // namespace lanefold::simplify
