#include "ir/op.h"

#include <algorithm>
#include <array>

namespace lanefold::ir {
namespace {

constexpr auto op_names = std::to_array<std::string_view>({
    "literal",
    "variable",
    "invalid",
    "table",
    "add",
    "sub",
    "mul",
    "div",
    "floordiv",
    "mod",
    "mulhigh",
    "neg",
    "abs",
    "min",
    "max",
    "and",
    "or",
    "xor",
    "not",
    "shl",
    "shr",
    "clz",
    "add_saturating",
    "sub_saturating",
    "mul_fixed",
    "mul_fixed_rounding",
    "shr_rounding",
    "add_excess",
    "sub_excess",
    "mul_excess",
    "shl_excess",
    "lt",
    "le",
    "eq",
    "ne",
    "select",
    "cast",
    "bitcast",
    "to_half",
    "from_half",
    "sqrt",
    "fma",
    "floor",
    "ceil",
    "trunc",
    "rint",
    "copysign",
    "call",
    "offset",
    "owned",
    "array",
    "splat",
    "ramp",
    "extract",
    "shuffle",
    "reduce",
    "add_partial",
    "active_lanes",
    "scaled",
});
static_assert(op_names.size() == op_count);

constexpr auto function_names = std::to_array<std::string_view>({
    "exp",
    "exp2",
    "expm1",
    "log",
    "log2",
    "log10",
    "log1p",
    "cbrt",
    "sin",
    "cos",
    "tan",
    "asin",
    "acos",
    "atan",
    "sinh",
    "cosh",
    "tanh",
    "asinh",
    "acosh",
    "atanh",
    "erf",
    "erfc",
    "gamma",
    "lgamma",
    "frexp_mantissa",
    "frexp_exponent",
    "pow",
    "hypot",
    "atan2",
    "fmod",
    "remainder",
    "floor_mod",
    "floor_divide",
    "nextafter",
    "logaddexp",
    "ldexp",
    "pow_int",
});
static_assert(function_names.size() == static_cast<size_t>(Function::PowInt) + 1);

template <class Enum, size_t count>
std::optional<Enum> find(const std::array<std::string_view, count>& names, std::string_view name) {
    const auto found = std::find(names.begin(), names.end(), name);
    if (found == names.end()) return std::nullopt;
    return static_cast<Enum>(found - names.begin());
}

}  // namespace

std::string_view name_of(Op op) { return op_names[static_cast<size_t>(op)]; }
std::string_view name_of(Function function) {
    return function_names[static_cast<size_t>(function)];
}
std::optional<Op> parse_op(std::string_view name) { return find<Op>(op_names, name); }
std::optional<Function> parse_function(std::string_view name) {
    return find<Function>(function_names, name);
}

}  // namespace lanefold::ir
