#include "derive/rules.h"

#include <array>
#include <cmath>
#include <numbers>
#include <stdexcept>

namespace lanefold::derive {
namespace {

using namespace ir;
using namespace std::numbers;

Function function_of(Value node) { return static_cast<Function>(node.payload()); }
Value apply(Function function, Value x) { return call(function, std::array{x}); }
Value apply(Function function, Value x, Value y) { return call(function, std::array{x, y}); }
Value one_like(Value x) { return x.context().real(x.type(), 1); }

// Ten steps of the recurrence reach where the asymptotic series is exact to rounding.
Value digamma(Value given) {
    const Value reflects = given < 0.5;
    Value x = select(reflects, 1 - given, given);
    const Value turn = pi * (given - unary(Op::Rint, given));
    Value sum = select(reflects, -pi / apply(Function::Tan, turn), 0);
    for (int step = 0; step < 10; ++step, x = x + 1) sum = sum - 1 / x;
    const Value square = 1 / (x * x);
    Value series = square * (1.0 / 12);
    for (const double term :
         {-691.0 / 32760, 1.0 / 132, -1.0 / 240, 1.0 / 252, -1.0 / 120, 1.0 / 12})
        series = square * (term + series);
    return sum + (apply(Function::Log, x) - 0.5 / x - series);
}

Value slope_of_function(Value y, size_t operand) {
    const Value x = y[operand];
    const Value a = y[0];
    const Value b = y.operands().back();
    switch (function_of(y)) {
    case Function::Exp: return y;
    case Function::Exp2: return ln2 * y;
    case Function::Expm1: return apply(Function::Exp, x);
    case Function::Log: return 1 / x;
    case Function::Log2: return log2e / x;
    case Function::Log10: return log10e / x;
    case Function::Log1p: return 1 / (1 + x);
    case Function::Cbrt: return 1 / (3 * y * y);
    case Function::Sin: return apply(Function::Cos, x);
    case Function::Cos: return -apply(Function::Sin, x);
    case Function::Tan: return 1 + y * y;
    case Function::Asin: return 1 / sqrt((1 - x) * (1 + x));
    case Function::Acos: return -1 / sqrt((1 - x) * (1 + x));
    case Function::Atan: return 1 / (1 + x * x);
    case Function::Sinh: return apply(Function::Cosh, x);
    case Function::Cosh: return apply(Function::Sinh, x);
    case Function::Tanh: return (1 - y) * (1 + y);
    case Function::Asinh: return 1 / apply(Function::Hypot, x, one_like(x));
    case Function::Acosh: return 1 / (sqrt(x - 1) * sqrt(x + 1));
    case Function::Atanh: return 1 / ((1 - x) * (1 + x));
    case Function::Erf: return 2 * inv_sqrtpi * apply(Function::Exp, -(x * x));
    case Function::Erfc: return -2 * inv_sqrtpi * apply(Function::Exp, -(x * x));
    case Function::Gamma: return y * digamma(x);
    case Function::Lgamma: return digamma(x);
    case Function::FrexpMantissa: return apply(Function::Exp2, -apply(Function::FrexpExponent, x));
    case Function::Pow:
        if (operand == 1) return select(eq(a, 0), 0, y * apply(Function::Log, a));
        return select(eq(a, 0) & eq(b, 0), 0, b * apply(Function::Pow, a, b - 1));
    case Function::PowInt: {
        const Value n = cast(Scalar::I64, b);
        return select(eq(n, 0), 0, cast(y.type().scalar, n) * apply(Function::PowInt, a, n - 1));
    }
    case Function::Hypot: return select(eq(y, 0), 0, x / y);
    case Function::Atan2: {
        const Value radius = apply(Function::Hypot, a, b);
        return (operand == 0 ? b : -a) / radius / radius;
    }
    case Function::Fmod:
    case Function::Remainder:
    case Function::FloorMod: return operand == 0 ? one_like(y) : unary(Op::Rint, (y - a) / b);
    case Function::NextAfter: return one_like(y);
    case Function::LogAddExp: return select(eq(a, b) & eq(a, y), 0.5, apply(Function::Exp, x - y));
    case Function::Ldexp: return apply(Function::Ldexp, one_like(y), b);
    case Function::FrexpExponent:
    case Function::FloorDivide: break;
    }
    throw std::logic_error("a function has no rule for its derivative");
}

Value times(Value a, Value b) { return a.as_float() == 1 ? b : b.as_float() == 1 ? a : a * b; }

// `product` has `factor` in it, and is zero if that is.
Value zero_with(Value factor, Value product, Care care) {
    if (factor.is(Op::Literal) && factor.as_float() != 0) return product;
    return select(care.is_nested ? eq(factor, 0) & ne(product, product) : eq(factor, 0), 0,
                  product);
}

Value times_factor(Value change, Value factor, bool is_square, Care care) {
    Value product = times(change, factor);
    if (std::isfinite(factor.as_float().value_or(NAN))) return product;
    if (is_square && care.in_squares) product = zero_with(factor, product, care);
    return care.in_products ? zero_with(change, product, care) : product;
}

bool is_square(Value node) {
    if (!node.is(Op::Call)) return node[0].is(node[1]);
    return node.operands().back().as_integer() == 2 || node.operands().back().as_float() == 2;
}

}  // namespace

bool passes_through(Value node, size_t operand) {
    const Type from = node[operand].type();
    const Type to = node.type();
    if (node.is(Op::Array) || from.is_bool() || to.is_bool() || from.is_pointer() ||
        to.is_pointer())
        return false;
    switch (node.op()) {
    case Op::Floor:
    case Op::Ceil:
    case Op::Trunc:
    case Op::Rint: return false;
    case Op::CopySign: return operand == 0;
    case Op::Cast: return to.is_float() || !from.is_float();
    case Op::Call: {
        const Function function = function_of(node);
        return function != Function::FrexpExponent && function != Function::FloorDivide &&
               (function != Function::NextAfter || operand == 0);
    }
    default: return true;
    }
}

bool is_choice(Value node) { return node.is(Op::Select) || node.is(Op::Min) || node.is(Op::Max); }

bool is_root(Value node) {
    return node.is(Op::Sqrt) || (node.is(Op::Call) && (function_of(node) == Function::Cbrt ||
                                                       function_of(node) == Function::Pow));
}

Value times_slope(Value change, Value node, size_t operand, Care care) {
    const Value a = node[0];
    const Value b = node.operands().size() > 1 ? node[1] : a;
    const auto only_if = [&](Value is_first) {
        return operand == node.is(Op::Select) ? select(is_first, change, 0)
                                              : select(is_first, 0, change);
    };
    switch (node.op()) {
    case Op::Add:
    case Op::Cast: return change;
    case Op::Sub: return operand == 0 ? change : -change;
    case Op::Neg: return -change;
    case Op::Fma:
        if (operand == 2) return change;
        [[fallthrough]];
    case Op::Mul: return times_factor(change, node[1 - operand], is_square(node), care);
    case Op::Div:
        if (std::isnormal(b.as_float().value_or(0))) return change / b;
        return zero_with(change, operand == 0 ? change / b : -(change / b) * node, care);
    case Op::Sqrt: return zero_with(change, times(change, 0.5 / node), care);
    case Op::Abs: return select(eq(a, 0), 0, select(a < 0, -change, change));
    case Op::CopySign: return select(eq(a, 0), 0, select(eq(a, node), change, -change));
    case Op::Min: return only_if(~(b < a));
    case Op::Max: return only_if(~(a < b));
    case Op::Select: return only_if(a);
    case Op::Call: {
        const bool is_power =
            function_of(node) == Function::Pow || function_of(node) == Function::PowInt;
        if (is_power && is_square(node)) return times_factor(change, a + a, true, care);
        care.in_products = true;
        return times_factor(change, slope_of_function(node, operand), is_power, care);
    }
    default: throw std::logic_error("an operation has no rule for its derivative");
    }
}

Value times_given_slope(Value change, Value slope, bool is_nested) {
    return times_factor(change, slope, false, {.in_products = true, .is_nested = is_nested});
}

Value plus(Value a, Value b) {
    if (!a || !b) return a ? a : b;
    // The two arms of one choice.
    if (a.is(Op::Select) && b.is(Op::Select) && a[0].is(b[0])) {
        const auto arm = [&](size_t k) {
            return a[k].as_float() == 0 ? b[k] : b[k].as_float() == 0 ? a[k] : a[k] + b[k];
        };
        return arm(1).is(arm(2)) ? arm(1) : select(a[0], arm(1), arm(2));
    }
    return b.is(Op::Neg) ? a - b[0] : a + b;
}

}  // namespace lanefold::derive
