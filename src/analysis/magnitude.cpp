#include "analysis/magnitude.h"

#include <algorithm>
#include <cmath>

#include "analysis/interval.h"
#include "analysis/reduction.h"

namespace lanefold::analysis {
namespace {

using namespace ir;

// Of two bounds that both hold, the one that is smaller where each parameter is this.
constexpr double typical_parameter = 1000;
constexpr int most_rounds = 4;

Bound valid(const Polynomial& polynomial) {
    return polynomial.is_valid() ? Bound(polynomial) : std::nullopt;
}

Bound sum(const Bound& a, const Bound& b) { return a && b ? valid(*a + *b) : std::nullopt; }
Bound larger(const Bound& a, const Bound& b) {
    return a && b ? valid(covering(*a, *b)) : std::nullopt;
}

Bound product(const Bound& a, const Bound& b) {
    if (a == Polynomial(0) || b == Polynomial(0)) return 0;
    return a && b ? valid(*a * *b) : std::nullopt;
}

Bound smaller(const Bound& a, const Bound& b) {
    const auto typical = [](const Polynomial& polynomial) {
        auto value = static_cast<double>(polynomial.constant());
        for (const Term& term : polynomial.terms())
            value +=
                static_cast<double>(term.coefficient) * std::pow(typical_parameter, term.degree);
        return value;
    };
    return !a || (b && typical(*b) < typical(*a)) ? b : a;
}

// Of |value| / divisor, rounded up. A coefficient cannot go below 1.
Bound quotient(const Bound& bound, int64_t divisor) {
    if (!bound) return bound;
    Polynomial result = static_cast<int64_t>(ceil_quotient(bound->constant(), divisor));
    for (Term term : bound->terms()) {
        term.coefficient = static_cast<int64_t>(ceil_quotient(term.coefficient, divisor));
        result = result + Polynomial(term);
    }
    return result;
}

}  // namespace

Polynomial covering(const Polynomial& a, const Polynomial& b) {
    Polynomial excess = b - a;
    if (!excess.is_valid()) return excess;
    Polynomial result = a + std::max<int64_t>(excess.constant(), 0);
    for (const Term& term : excess.terms()) {
        if (term.coefficient > 0) result = result + Polynomial(term);
    }
    return result;
}

Magnitudes::Magnitudes(const Kernel& kernel) {
    for (Value parameter : kernel.body.arguments) {
        if (!parameter.type().is_integer()) continue;
        const bool is_signed = parameter.type().is_signed() && parameter.promise().min < 0;
        const Polynomial size = Polynomial::atom(parameter);
        ranges_[parameter] = {is_signed ? size : 0, size};
    }
    learn(kernel.body);
}

void Magnitudes::learn(const Block& block) {
    for (const Statement& statement : block.statements) {
        Bound trips;
        if (statement.is(Kind::For)) {
            const Range begin = range(statement.begin());
            const Range end = range(statement.end());
            const Range index = hull(begin, end);
            const bool rises = range(statement.step()).below == Polynomial(0);
            ranges_[statement.index()] = rises ? Range{begin.below, end.above} : index;
            trips = rises ? sum(begin.below, end.above) : sum(index.below, index.above);
        }
        if (statement.is_loop()) {
            learn_accumulators(statement, trips);
            continue;
        }
        for (const Block& inner : statement.blocks) learn(inner);
        for (size_t k = 0; k < statement.results.size() && !statement.blocks.empty(); ++k) {
            const Range first = range(statement.blocks[0].yields[k]);
            const Range last = range(statement.blocks[statement.is(Kind::If) ? 1 : 0].yields[k]);
            ranges_[statement.results[k]] = hull(first, last);
        }
    }
}

// A sum is taken as zero within the body, so that what the body yields is one iteration's change.
// That would be wrong for a size computed there, but nothing in the body reads a reduction. Any
// other accumulator, such as the length of an array that is rebound, is widened until it holds.
void Magnitudes::learn_accumulators(const Statement& loop, const Bound& trips) {
    std::vector<bool> is_sum(loop.results.size());
    for (const Fold& fold : find_reductions(loop).folds)
        is_sum[fold.accumulator] = fold.op == Op::Add && !exits_early(loop);
    std::vector<Range> assumed(is_sum.size());
    for (size_t k = 0; k < is_sum.size(); ++k) {
        if (rounds_left_ > 0) assumed[k] = range(loop.initial()[k]);
        if (is_sum[k]) assumed[k] = {0, 0};
    }

    const auto outside = std::find(is_sum.begin(), is_sum.end(), false) == is_sum.end()
                             ? ValueMap<Range>()
                             : ranges_;
    for (int round = 1;; ++round) {
        for (size_t k = 0; k < assumed.size(); ++k) ranges_[loop.accumulators()[k]] = assumed[k];
        learn(loop.body());
        bool holds = true;
        for (size_t k = 0; k < assumed.size(); ++k) {
            if (is_sum[k]) continue;
            const Range wider = hull(assumed[k], range(loop.body().yields[k]));
            const auto widen = [&](Bound& bound, const Bound& needed) {
                if (bound == needed) return;
                holds = false;
                bound = round < most_rounds && rounds_left_ > 0 ? needed : std::nullopt;
            };
            widen(assumed[k].below, wider.below);
            widen(assumed[k].above, wider.above);
        }
        if (holds) break;
        ranges_ = outside;
        if (--rounds_left_ < 0) {
            for (size_t k = 0; k < assumed.size(); ++k)
                assumed[k] = is_sum[k] ? assumed[k] : Range();
        }
    }

    for (size_t k = 0; k < assumed.size(); ++k) {
        const Range first = range(loop.initial()[k]);
        const Range change = range(loop.body().yields[k]);
        Range result = assumed[k];
        if (is_sum[k])
            result = {sum(first.below, product(trips, change.below)),
                      sum(first.above, product(trips, change.above))};
        for (const Statement& exit : loop.body().statements) {
            if (exit.is(Kind::Exit)) result = hull(result, range(exit.operands[1 + k]));
        }
        ranges_[loop.results[k]] = result;
    }
}

Magnitudes::Range Magnitudes::hull(const Range& a, const Range& b) {
    return {larger(a.below, b.below), larger(a.above, b.above)};
}

Magnitudes::Range Magnitudes::range(Value root) {
    post_order(
        root, [&](Value value) { return ranges_.contains(value); },
        [&](Value value) { ranges_[value] = operation(value); });
    return ranges_.at(root);
}

Magnitudes::Range Magnitudes::operation(Value value) const {
    const Type type = value.type();
    if (!type.is_integer() && !type.is_bool()) return {};
    if (const auto number = value.as_integer(); number > INT64_MIN)
        return {std::max<int64_t>(-*number, 0), std::max<int64_t>(*number, 0)};
    if (type.is_bool()) return {0, 1};
    const auto operand = [&](size_t k) {
        return k < value.operands().size() ? ranges_.at(value[k]) : Range();
    };
    Range a = operand(value.is(Op::Select) ? 1 : 0);
    Range b = operand(value.is(Op::Select) ? 2 : 1);
    const Bound size = larger(a.below, a.above);
    const int64_t literal = value.operands().size() == 2 ? value[1].as_integer().value_or(-1) : -1;
    const int64_t power = literal >= 0 && literal < 62 ? int64_t{1} << literal : 0;
    const bool keeps_sign = b.below == Polynomial(0);
    switch (value.op()) {
    case Op::AddSaturating:
    case Op::Add: return {sum(a.below, b.below), sum(a.above, b.above)};
    case Op::SubSaturating:
    case Op::Sub: return {sum(a.below, b.above), sum(a.above, b.below)};
    case Op::Mul:
        return {larger(product(a.above, b.below), product(a.below, b.above)),
                larger(product(a.above, b.above), product(a.below, b.below))};
    case Op::Neg: return {a.above, a.below};
    case Op::Abs: return {0, size};
    case Op::Min: return {larger(a.below, b.below), smaller(a.above, b.above)};
    case Op::Max: return {smaller(a.below, b.below), larger(a.above, b.above)};
    case Op::Select: return hull(a, b);
    case Op::FloorDiv:
        if (literal > 0) return {quotient(a.below, literal), quotient(a.above, literal)};
        return keeps_sign ? a : Range{size, size};
    case Op::Mod: return b;
    case Op::And:
        if (keeps_sign) return b;
        break;
    case Op::ShrRounding:
    case Op::Shr:
        if (power != 0) return {quotient(a.below, power), quotient(a.above, power)};
        return a;
    case Op::Shl:
        if (power != 0) return {product(a.below, power), product(a.above, power)};
        break;
    case Op::Cast:
        if (size) return a;
        break;
    default: break;
    }
    if (type.bits() > 16) return {type.is_unsigned() ? Bound(0) : std::nullopt, std::nullopt};
    const Interval all = Interval::of(type);
    return {static_cast<int64_t>(-all.min), static_cast<int64_t>(all.max)};
}

}  // namespace lanefold::analysis
