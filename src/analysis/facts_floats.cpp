// What comparisons, clamps and arithmetic show of a float, and so of the integer that it is cut to.
#include <algorithm>
#include <cmath>

#include "analysis/facts.h"
#include "ir/operations.h"

namespace lanefold::analysis {
namespace {

using ir::Op;
using ir::Value;

constexpr int steps_per_float = 48;
constexpr size_t max_comparisons_used = 6;

double rounded_to(ir::Type type, auto number) {
    return type.scalar == ir::Scalar::F32 ? static_cast<float>(number)
                                          : static_cast<double>(number);
}

double next_toward(ir::Type type, double number, double goal) {
    return type.scalar == ir::Scalar::F32
               ? std::nextafter(static_cast<float>(number), static_cast<float>(goal))
               : std::nextafter(number, goal);
}

// For a function that never falls.
FloatRange mapped(const FloatRange& a, const auto& function) {
    return {function(a.min), function(a.max), a.may_be_nan};
}

FloatRange hull(const FloatRange& a, const FloatRange& b) {
    return {std::min(a.min, b.min), std::max(a.max, b.max), a.may_be_nan || b.may_be_nan};
}

FloatRange negated(const FloatRange& a) { return {-a.max, -a.min, a.may_be_nan}; }

// It is `a` if either is a NaN.
FloatRange lesser(const FloatRange& a, const FloatRange& b) {
    return {std::min(a.min, b.min), b.may_be_nan ? a.max : std::min(a.max, b.max), a.may_be_nan};
}

bool is_moderate(const FloatRange& a) {
    return !a.may_be_nan && -0x1p62 < a.min && a.min <= a.max && a.max < 0x1p62;
}

// Later passes may fuse an operation or turn it into another, and a GPU may flush its operands to
// zero. This leaves room for all of that, and keeps the sign.
FloatRange with_margin(double min, double max) {
    const auto raised = [](double x) {
        const double up = x + std::abs(x) * 0x1p-18 + 0x1p-40;
        return x <= 0 ? std::min(up, 0.0) : up;
    };
    return {-raised(-min), raised(max), false};
}

FloatRange of_arithmetic(Op op, const FloatRange& a, FloatRange b) {
    if (op == Op::Add || op == Op::Sub) {
        const FloatRange left = with_margin(a.min, a.max);
        const FloatRange right =
            op == Op::Add ? with_margin(b.min, b.max) : with_margin(-b.max, -b.min);
        return {left.min + right.min, left.max + right.max, false};
    }
    if (op == Op::Div) {
        if (b.min < 0x1p-62 && -0x1p-62 < b.max) return {};
        b = {1 / b.max, 1 / b.min, false};
    }
    const auto [min, max] =
        std::minmax({a.min * b.min, a.min * b.max, a.max * b.min, a.max * b.max});
    return with_margin(min, max);
}

// The integer that a float was rounded from, at once or by way of a wider float. Else null.
Value integer_behind(Value real) {
    if (real.is(Op::Cast) && real[0].type().scalar == ir::Scalar::F64) real = real[0];
    return real.is(Op::Cast) && real[0].type() == ir::Scalar::I64 ? real[0] : Value();
}

}  // namespace

FloatRange Facts::float_range(Value real) {
    int budget = steps_per_float;
    return float_range(real, budget);
}

FloatRange Facts::float_range(Value real, int& budget, Value ignored) {
    if (const std::optional<double> number = real.as_float())
        return std::isnan(*number) ? FloatRange{} : FloatRange{*number, *number, false};
    if (--budget < 0) return {};
    FloatRange range = operation_range(real, budget);
    for (const auto& [comparison, holds] : comparisons_of(real)) {
        if (!comparison.is(ignored)) narrow(range, real, comparison, holds, budget);
    }
    return range;
}

std::vector<Facts::Outcome> Facts::comparisons_of(Value real) const {
    const Knowledge* known = knowledge_of(real);
    if (!known) return {};
    const size_t used = std::min(known->comparisons.size(), max_comparisons_used);
    return {known->comparisons.rbegin(), known->comparisons.rbegin() + used};
}

// A comparison that holds has no NaN on either side. One that fails says the opposite of the rest.
void Facts::narrow(FloatRange& range, Value real, Value comparison, bool holds, int& budget) {
    if (!ir::is_comparison(comparison.op())) return;
    const bool is_left = comparison[0].is(real);
    if (!is_left && !comparison[1].is(real)) return;
    if (comparison.is(Op::Eq) || comparison.is(Op::Ne)) {
        range.may_be_nan &= comparison.is(Op::Eq) != holds;
        return;
    }
    range.may_be_nan &= !holds;
    const FloatRange other = float_range(comparison[is_left ? 1 : 0], budget, comparison);
    if (!holds && other.may_be_nan) return;
    const bool is_strict = comparison.is(Op::Lt) == holds;
    const auto limit = [&](double end, double inward) {
        return is_strict ? next_toward(real.type(), end, inward) : end;
    };
    if (is_left == holds) {
        range.max = std::min(range.max, limit(other.max, -INFINITY));
    } else {
        range.min = std::max(range.min, limit(other.min, INFINITY));
    }
}

FloatRange Facts::operation_range(Value real, int& budget) {
    const auto operand = [&](size_t k) { return float_range(real[k], budget); };
    const ir::Type type = real.type();
    switch (real.op()) {
    case Op::Cast: {
        if (real[0].type().is_float())
            return mapped(operand(0), [&](double x) { return rounded_to(type, x); });
        const Interval whole = rough_interval(real[0]);
        return {rounded_to(type, whole.min), rounded_to(type, whole.max), false};
    }
    case Op::Add:
    case Op::Sub:
    case Op::Mul:
    case Op::Div: {
        const FloatRange a = type.is_half() ? FloatRange{} : operand(0);
        const FloatRange b = is_moderate(a) ? operand(1) : FloatRange{};
        return is_moderate(b) ? of_arithmetic(real.op(), a, b) : FloatRange{};
    }
    case Op::Splat: return operand(0);
    case Op::Neg: return negated(operand(0));
    case Op::Abs: {
        const FloatRange a = operand(0);
        return {std::max({0.0, a.min, -a.max}), std::max(-a.min, a.max), a.may_be_nan};
    }
    case Op::Sqrt: {
        const FloatRange a = operand(0);
        const bool is_real = !type.is_half() && is_moderate(a) && a.min >= 0;
        return is_real ? with_margin(std::sqrt(a.min), std::sqrt(a.max)) : FloatRange{};
    }
    case Op::Floor: return mapped(operand(0), [](double x) { return std::floor(x); });
    case Op::Ceil: return mapped(operand(0), [](double x) { return std::ceil(x); });
    case Op::Trunc: return mapped(operand(0), [](double x) { return std::trunc(x); });
    case Op::Rint: return mapped(operand(0), [](double x) { return std::nearbyint(x); });
    case Op::Min:
    case Op::Max: {
        const FloatRange a = operand(0);
        const FloatRange b = operand(1);
        return real.is(Op::Min) ? lesser(a, b) : negated(lesser(negated(a), negated(b)));
    }
    case Op::Select: {
        const auto arm = [&](size_t k) {
            FloatRange range = operand(k);
            narrow(range, real[k], real[0], k == 1, budget);
            return range;
        };
        const FloatRange first = arm(1);
        return hull(first, arm(2));
    }
    default: return {};
    }
}

std::optional<bool> Facts::compare_floats(Value comparison) {
    const FloatRange a = float_range(comparison[0]);
    const FloatRange b = float_range(comparison[1]);
    const bool are_numbers = !a.may_be_nan && !b.may_be_nan;
    if (comparison.is(Op::Lt) || comparison.is(Op::Le)) {
        const auto is_ordered = [&](double x, double y) {
            return comparison.is(Op::Lt) ? x < y : x <= y;
        };
        if (!is_ordered(a.min, b.max)) return false;
        if (are_numbers && is_ordered(a.max, b.min)) return true;
        return std::nullopt;
    }
    if (a.max < b.min || b.max < a.min) return comparison.is(Op::Ne);
    if (are_numbers && comparison[0].is(comparison[1])) return comparison.is(Op::Eq);
    return std::nullopt;
}

// Nothing if the float may be a NaN or too large for the integer's type.
std::optional<Interval> Facts::truncated_range(Value cast) {
    const FloatRange a = float_range(cast[0]);
    if (a.may_be_nan || !cast.type().is_integer() ||
        !(-0x1p64 < a.min && a.min <= a.max && a.max < 0x1p64))
        return std::nullopt;
    const Interval range{static_cast<Wide>(a.min), static_cast<Wide>(a.max)};
    return range.fits(cast.type()) ? std::optional(range) : std::nullopt;
}

// Each is at least trunc(real), unless that is a NaN.
std::vector<Polynomial> Facts::integers_above(Value real, int& budget) {
    std::vector<Polynomial> bounds;
    if (--budget < 0) return bounds;
    const auto those_above = [&](Value larger) {
        for (Polynomial& bound : integers_above(larger, budget)) bounds.push_back(std::move(bound));
    };
    switch (real.op()) {
    case Op::Cast:
        if (real[0].type().is_float()) {
            if (real[0].type().bits() <= real.type().bits()) those_above(real[0]);
        } else if (real[0].type().is_integer() &&
                   rough_interval(real[0]).magnitude() <=
                       Wide{1} << (real.type().scalar == ir::Scalar::F32 ? 24 : 53)) {
            bounds.push_back(exact_form(real[0]));
        }
        break;
    case Op::Floor:
    case Op::Trunc: those_above(real[0]); break;
    case Op::Min:
        those_above(real[0]);
        if (!float_range(real[1]).may_be_nan) those_above(real[1]);
        break;
    default: break;
    }
    for (const auto& [comparison, holds] : comparisons_of(real)) {
        if (comparison.is(Op::Eq) || comparison.is(Op::Ne) || !comparison[holds ? 0 : 1].is(real))
            continue;
        const Value larger = comparison[holds ? 1 : 0];
        // Rounding keeps order, so a float below a rounded integer is below the integer.
        const Value whole = integer_behind(larger);
        if (whole && comparison.is(Op::Lt) == holds && float_range(real).min >= 0) {
            bounds.push_back(exact_form(whole) - 1);
        } else if (holds || !float_range(larger).may_be_nan) {
            those_above(larger);
        }
    }
    return bounds;
}

}  // namespace lanefold::analysis
