// Powers with a literal base or exponent, and division by a literal. `lower-math` does the rest.
#include <bit>
#include <cmath>

#include "ir/operations.h"
#include "simplify/rewriter.h"

namespace lanefold::simplify {
namespace {

using ir::Function;
using ir::Op;
using ir::Value;

// Each multiplication adds up to half a unit, and fast mode allows four.
constexpr double max_fast_exponent = 4;

bool calls(Value value, Function function) {
    return static_cast<Function>(value.payload()) == function;
}

bool is_fast(const Rewriter& rewriter) {
    return rewriter.settings().math == target::MathMode::Fast;
}

std::optional<double> literal_exponent(Value value) {
    if (calls(value, Function::Pow)) return value[1].as_float();
    if (!calls(value, Function::PowInt)) return std::nullopt;
    const auto whole = value[1].as_integer();
    return whole ? std::optional(static_cast<double>(*whole)) : std::nullopt;
}

Value by_squaring(Value base, uint64_t exponent) {
    Value power = base;
    for (int bit = static_cast<int>(std::bit_width(exponent)) - 2; bit >= 0; --bit) {
        power = power * power;
        if ((exponent >> bit & 1) != 0) power = power * base;
    }
    return power;
}

// sqrt gives -0 at -0 and NaN at -inf, where a power gives +0 and +inf.
Value with_root_repairs(Value base, Value power) {
    return select(eq(base, -INFINITY), INFINITY, abs(power));
}

Value integer_power(Value value, Rewriter&) {
    const Value base = value[0];
    if (!value[1].is(Op::Literal)) return {};
    const Value one = value.context().integer(value.type(), 1);
    const uint64_t exponent = value[1].payload();
    if (exponent == 0) return one;
    if (!value[1].type().is_signed() || static_cast<int64_t>(exponent) > 0) {
        return by_squaring(base, exponent);
    }
    const Value is_unit = base.type().is_signed() ? eq(base, 1) | eq(base, -1) : eq(base, 1);
    return select(is_unit, exponent % 2 != 0 ? base : one, 0);
}

// One rounding at most, so these are the correctly rounded powers.
Value exact_power(Value value, Rewriter&) {
    const Value base = value[0];
    const Value one = value.context().real(value.type(), 1);
    if (calls(value, Function::Pow) && base.as_float() == 1) return one;
    const auto exponent = literal_exponent(value);
    if (exponent == 0) return one;
    if (exponent == 1) return base;
    if (exponent == 2) return base * base;
    if (exponent == -1) return one / base;
    return exponent == 0.5 ? with_root_repairs(base, sqrt(base)) : Value();
}

Value fast_power(Value value, Rewriter& rewriter) {
    if (!is_fast(rewriter)) return {};
    const Value base = value[0];
    if (const auto number = base.as_float(); calls(value, Function::Pow) && number > 0) {
        int exponent = 0;
        if (std::frexp(*number, &exponent) != 0.5 || exponent == 1) return {};
        return call(Function::Exp2, std::array{value[1] * (exponent - 1)});
    }
    const auto exponent = literal_exponent(value);
    if (!exponent || !(std::abs(*exponent) <= max_fast_exponent)) return {};
    const double magnitude = std::abs(*exponent);
    const auto whole = static_cast<uint64_t>(magnitude);
    if (magnitude == std::floor(magnitude))
        return by_squaring(*exponent < 0 ? 1 / base : base, whole);
    if (magnitude != std::floor(magnitude) + 0.5) return {};
    const Value root = whole == 0 ? sqrt(base) : by_squaring(base, whole) * sqrt(base);
    const Value power = with_root_repairs(base, root);
    return *exponent < 0 ? 1 / power : power;
}

// The reciprocal, if the divisor is a literal and both are normal numbers.
std::optional<double> reciprocal_of(Value divisor) {
    const auto number = divisor.as_float();
    if (!number) return std::nullopt;
    const double limit = divisor.type().scalar == ir::Scalar::F32 ? 0x1p126 : 0x1p1022;
    const bool is_normal = std::abs(*number) <= limit && std::abs(*number) >= 1 / limit;
    return is_normal ? std::optional(1 / *number) : std::nullopt;
}

Value exact_reciprocal(Value value, Rewriter&) {
    int exponent = 0;
    const auto reciprocal = reciprocal_of(value[1]);
    if (!reciprocal || std::abs(std::frexp(*value[1].as_float(), &exponent)) != 0.5) return {};
    return value[0] * *reciprocal;
}

Value fast_reciprocal(Value value, Rewriter& rewriter) {
    const auto reciprocal = reciprocal_of(value[1]);
    return reciprocal && is_fast(rewriter) ? value[0] * *reciprocal : Value();
}

}  // namespace

Rules power_rules() {
    Rules rules{
        {"integer-power", Integers, {Op::Call}, integer_power, "x ** 5 -> (x * x) * (x * x) * x"},
        {"exact-reciprocal", Floats, {Op::Div}, exact_reciprocal, "x / 4 -> x * 0.25"},
        {"exact-power",
         Floats,
         {Op::Call},
         exact_power,
         "x ** 2 -> x * x; x ** 0 -> 1; 1 ** x -> 1"},
        {"fast-power",
         Floats,
         {Op::Call},
         fast_power,
         "x ** 1.5 -> x * sqrt(x); 8 ** x -> exp2(3 * x), in fast mode"},
        {"fast-reciprocal",
         Floats,
         {Op::Div},
         fast_reciprocal,
         "x / 3 -> x * (1 / 3), in fast mode"},
    };
    for (Rule& rule : std::span(rules).subspan(2)) rule.changes_rounding = true;
    return rules;
}

}  // namespace lanefold::simplify
