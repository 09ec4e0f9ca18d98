// The range, exact form and known divisor of each value, from those of its operands.
#include <array>
#include <bit>
#include <numeric>

#include "analysis/facts.h"
#include "ir/walk.h"

namespace lanefold::analysis {
namespace {

using ir::Op;
using ir::Value;

// Below this depth a summary made before the newest facts is good enough. That keeps the work for
// each new fact bounded, however large the expressions are.
constexpr int max_refresh_depth = 8;
constexpr int max_recursion = 40;
constexpr uint8_t max_deep_summaries = 4;
constexpr size_t max_constraints_for_a_range = 16;

bool has_range(Value value) { return value.type().is_integer() || value.type().is_bool(); }

Wide number_in(Value literal) {
    if (literal.type().is_signed()) return static_cast<int64_t>(literal.payload());
    return literal.payload();
}

// The least 2^k - 1 that is no smaller than a natural number of up to 64 bits.
Wide fill_bits(Wide number) {
    return (Wide{1} << std::bit_width(static_cast<uint64_t>(number))) - 1;
}

Interval quotient_range(const Interval& a, const Interval& b) {
    if (b.contains(0)) {
        if (b.min == 0) return hull(a, Interval::point(0));
        return {-a.magnitude(), a.magnitude()};
    }
    const auto [min, max] =
        std::minmax({floor_quotient(a.min, b.min), floor_quotient(a.min, b.max),
                     floor_quotient(a.max, b.min), floor_quotient(a.max, b.max)});
    return {min, max};
}

Interval remainder_range(const Interval& a, const Interval& b) {
    Interval range{std::min<Wide>(b.min + 1, 0), std::max<Wide>(b.max - 1, 0)};
    if (a.min >= 0) range.max = std::min(range.max, a.max);
    return range;
}

Interval bitwise_range(Op op, const Interval& a, const Interval& b) {
    if (op == Op::And && (a.min >= 0 || b.min >= 0)) {
        return {0, std::min(a.min >= 0 ? a.max : unbounded, b.min >= 0 ? b.max : unbounded)};
    }
    const Wide ones = fill_bits(std::max({a.max, b.max, -1 - a.min, -1 - b.min}));
    if (a.min < 0 || b.min < 0) return {-1 - ones, ones};
    return {op == Op::Or ? std::max(a.min, b.min) : 0, ones};
}

Interval shift_range(Op op, const Interval& a, const Interval& count, int bits) {
    if (!count.within({0, bits - 1})) {
        return op == Op::Shr ? hull(a, {a.min < 0 ? -1 : 0, 0}) : Interval{};
    }
    const Interval scale{Wide{1} << count.min, Wide{1} << count.max};
    return op == Op::Shl ? a * scale : quotient_range(a, scale);
}

Interval magnitude_range(const Interval& a) {
    return {a.contains(0) ? 0 : std::max(a.min, -a.max), a.magnitude()};
}

Interval square(const Interval& a) { return magnitude_range(a) * magnitude_range(a); }

// The operands are those of an AddExcess or its kin.
Interval excess_range(Op op, const std::array<Interval, 4>& x) {
    constexpr Wide word = Wide{1} << 64;
    const Interval a = x[0] + x[1] * Interval::point(word);
    const Interval b = x[2] + x[3] * Interval::point(word);
    const Interval exact = op == Op::AddExcess   ? a + b
                           : op == Op::SubExcess ? a - b
                           : op == Op::MulExcess ? a * b
                                                 : shift_range(Op::Shl, a, b, 120);
    if (std::max({a.magnitude(), b.magnitude(), exact.magnitude()}) < unbounded)
        return quotient_range(exact + Interval::point(word / 2), Interval::point(word));
    const bool is_one_product =
        op == Op::MulExcess && a.fits(ir::Scalar::I64) && b.fits(ir::Scalar::I64);
    return is_one_product ? Interval{-word / 4, word / 4} : Interval::of(ir::Scalar::I64);
}

int64_t product_or_larger(int64_t a, int64_t b) {
    int64_t product = 0;
    return __builtin_mul_overflow(a, b, &product) ? std::max(a, b) : product;
}

}  // namespace

const Facts::Summary& Facts::summary(Value value) {
    Summary& entry = record(value).summary;
    if (is_current(entry.stamp)) return entry;
    const int limit = value.is(Op::Variable) ? max_recursion : max_refresh_depth;
    if (depth_ >= limit && still_holds(entry.stamp)) return entry;

    if (depth_ < max_recursion) {
        summarize(value);
    } else if (depth_ == max_recursion) {
        // Operands first, so that none of these recurses far.
        ir::post_order(
            value,
            [&](Value node) {
                return !has_range(node) || still_holds(record(node).summary.stamp) ||
                       gives_up_on(node);
            },
            [&](Value node) { summarize(node); });
    }
    if (!still_holds(entry.stamp)) entry = {Interval::of(value.type()), std::nullopt, stamp()};
    return entry;
}

// A summary ends with its scope, so each of many branches would work through all of a long chain.
// After a few times, a node that far down gets the range of its type, which holds everywhere.
bool Facts::gives_up_on(Value value) {
    Record& about = record(value);
    if (value.operands().empty()) return false;
    if (about.deep_summaries < max_deep_summaries) {
        ++about.deep_summaries;
        return false;
    }
    constexpr Stamp outermost_and_never_current{0, 0, UINT32_MAX};
    about.summary = {Interval::of(value.type()), std::nullopt, outermost_and_never_current};
    return true;
}

void Facts::summarize(Value value) {
    ++depth_;
    const ir::Type type = value.type();
    Interval range = Interval::of(type);
    std::optional<Polynomial> form;
    if (has_range(value)) {
        const bool never_wraps = type.scalar == ir::Scalar::Index && !value.is(Op::Cast);
        Interval ideal = operation_range(value);
        form = arithmetic_form(value);
        if (form) ideal = intersection(ideal, rough_interval(*form));
        if (ideal.fits(type) || (never_wraps && form)) {
            range = intersection(range, ideal);
        } else {
            form.reset();
        }
    }
    if (const Knowledge* known = knowledge_of(value)) {
        if (!known->truths.empty()) range = Interval::point(known->truths.back());
        const size_t used = std::min(known->constraints.size(), max_constraints_for_a_range);
        for (const Polynomial& constraint : std::span(known->constraints).last(used)) {
            const auto slope = constraint.coefficient_of(value).as_constant();
            if (!slope) continue;
            const Wide room = rough_interval(constraint.without(value)).max;
            if (room == unbounded) continue;
            const Wide limit = floor_quotient(room, std::abs(*slope));
            range = intersection(
                range, *slope > 0 ? Interval{-limit, unbounded} : Interval{-unbounded, limit});
        }
    }
    --depth_;
    record(value).summary = {range, std::move(form), stamp()};
}

// What the value would be if its own operation did not wrap.
std::optional<Polynomial> Facts::arithmetic_form(Value value) {
    if (!value.type().is_integer()) return std::nullopt;
    Polynomial form;
    switch (value.op()) {
    case Op::Add: form = exact_form(value[0]) + exact_form(value[1]); break;
    case Op::Sub: form = exact_form(value[0]) - exact_form(value[1]); break;
    case Op::Mul: form = exact_form(value[0]) * exact_form(value[1]); break;
    case Op::Neg: form = -exact_form(value[0]); break;
    case Op::Shl: {
        const auto count = value[1].as_integer();
        if (!count || *count < 0 || *count >= value.type().bits() - 1) return std::nullopt;
        form = exact_form(value[0]) * (int64_t{1} << *count);
        break;
    }
    case Op::Cast:
        if (!value[0].type().is_integer()) return std::nullopt;
        form = exact_form(value[0]);
        break;
    default: return std::nullopt;
    }
    if (!form.is_valid()) return std::nullopt;
    return form;
}

// The range that the value would have if its own operation did not wrap.
Interval Facts::operation_range(Value value) {
    const auto operand = [&](size_t k) { return rough_interval(value[k]); };
    const Interval whole = Interval::of(value.type());
    const int bits = value.type().bits();
    if (value.is(Op::Literal)) return Interval::point(number_in(value));
    if (value.type().is_bool()) return whole;
    switch (value.op()) {
    case Op::Variable: {
        const ir::Promise& promise = value.promise();
        return intersection(whole,
                            {promise.min, promise.max == INT64_MAX ? unbounded : promise.max});
    }
    case Op::Add: return operand(0) + operand(1);
    case Op::Sub: return operand(0) - operand(1);
    case Op::Mul: return value[0].is(value[1]) ? square(operand(0)) : operand(0) * operand(1);
    case Op::Neg: return -operand(0);
    case Op::Abs: return magnitude_range(operand(0));
    case Op::FloorDiv: return quotient_range(operand(0), operand(1));
    case Op::Mod: return remainder_range(operand(0), operand(1));
    case Op::MulHigh: {
        const Interval product = operand(0) * operand(1);
        if (product.magnitude() == unbounded) return whole;
        return quotient_range(product, Interval::point(Wide{1} << bits));
    }
    case Op::Min:
        return {std::min(operand(0).min, operand(1).min), std::min(operand(0).max, operand(1).max)};
    case Op::Max:
        return {std::max(operand(0).min, operand(1).min), std::max(operand(0).max, operand(1).max)};
    case Op::And:
    case Op::Or:
    case Op::Xor: return bitwise_range(value.op(), operand(0), operand(1));
    case Op::Not: return Interval::point(whole.min + whole.max) - operand(0);
    case Op::Shl:
    case Op::Shr: return shift_range(value.op(), operand(0), operand(1), bits);
    case Op::AddExcess:
    case Op::SubExcess:
    case Op::MulExcess:
    case Op::ShlExcess:
        return excess_range(value.op(), {operand(0), operand(1), operand(2), operand(3)});
    case Op::LeadingZeros: return {0, bits};
    case Op::Select: return hull(operand(1), operand(2));
    case Op::Cast:
        if (value[0].type().is_float()) return truncated_range(value).value_or(whole);
        return has_range(value[0]) ? operand(0) : whole;
    case Op::Splat: return operand(0);
    case Op::Ramp:
        if (value.type().is_scalable) return whole;
        return operand(0) + operand(1) * Interval{0, value.type().lanes - 1};
    default: return whole;
    }
}

Interval Facts::rough_interval(Value value) {
    if (!has_range(value)) return {};
    return value.is(Op::Literal) ? Interval::point(number_in(value)) : summary(value).range;
}

Interval Facts::rough_interval(const Polynomial& polynomial) {
    if (!polynomial.is_valid()) return {};
    Interval sum = Interval::point(polynomial.constant());
    for (const Term& term : polynomial.terms()) {
        Interval product;
        for (size_t k = 0; k < term.degree; ++k) {
            Interval factor = rough_interval(term.atoms[k]);
            const bool is_square = k + 1 < term.degree && term.atoms[k + 1].is(term.atoms[k]);
            if (is_square) factor = square(factor);
            product = k == 0 ? factor * term.coefficient : product * factor;
            k += is_square;
        }
        sum = sum + product;
    }
    return sum;
}

Polynomial Facts::exact_form(Value value) {
    if (const auto number = value.as_integer()) return *number;
    if (value.operands().empty()) return Polynomial::atom(value);
    const Summary& known = summary(value);
    return known.form ? *known.form : Polynomial::atom(value);
}

bool Facts::is_exact(Value value) {
    return value.type().scalar == ir::Scalar::Index || fits(Polynomial::of(value), value.type());
}

int64_t Facts::multiple_of(Value value) { return std::max<int64_t>(multiple_of(value, 0), 1); }

// 0 for the literal 0, which is a multiple of everything.
int64_t Facts::multiple_of(Value value, int depth) {
    if (const auto number = value.as_integer()) {
        return *number == INT64_MIN ? int64_t{1} << 62 : std::abs(*number);
    }
    if (depth > 6 || !value.type().is_integer()) return 1;
    const auto operand = [&](size_t k) { return multiple_of(value[k], depth + 1); };
    // Wrapping keeps only the factors of two.
    const auto after_wrapping = [&](int64_t divisor) {
        return divisor <= 1 || summary(value).form ? divisor : divisor & -divisor;
    };
    int64_t divisor = 1;
    switch (value.op()) {
    case Op::Variable: divisor = value.promise().multiple_of; break;
    case Op::Add:
    case Op::Sub:
        divisor = operand(1);
        if (divisor != 1) divisor = after_wrapping(std::gcd(operand(0), divisor));
        break;
    case Op::Mul: divisor = after_wrapping(product_or_larger(operand(0), operand(1))); break;
    case Op::Neg:
    case Op::Cast: divisor = after_wrapping(operand(0)); break;
    case Op::Shl:
        if (const auto count = value[1].as_integer(); count >= 0 && count < 62) {
            divisor = after_wrapping(product_or_larger(operand(0), int64_t{1} << *count));
        }
        break;
    case Op::And: {
        const int64_t a = operand(0);
        const int64_t b = operand(1);
        divisor = std::max(a & -a, b & -b);
        break;
    }
    case Op::Min:
    case Op::Max:
    case Op::Mod: divisor = std::gcd(operand(0), operand(1)); break;
    case Op::Select: divisor = std::gcd(operand(1), operand(2)); break;
    default: break;
    }
    if (const Knowledge* known = knowledge_of(value); known && divisor != 0) {
        for (const int64_t other : known->divisors) {
            divisor = product_or_larger(divisor, other / std::gcd(divisor, other));
        }
    }
    return divisor;
}

}  // namespace lanefold::analysis
