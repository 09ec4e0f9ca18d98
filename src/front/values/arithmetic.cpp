// Python's operators on scalars.
#include <fmt/core.h>

#include <array>
#include <cmath>

#include "front/values/float_errors.h"
#include "front/values/integers.h"

namespace lanefold::front {
namespace {

using ir::Error;
using ir::Op;

// Two operands in the type that their operation runs in.
struct Pair {
    Value a;
    Value b;
    bool weak;

    ir::Type type() const { return a.type(); }
    Number give(Value result) const { return {result, weak}; }
};

// `for_bools` is the type that NumPy uses when both are bools; Python's are ints.
Pair common(Emitter& emitter, const Numbers& x, Scalar for_bools) {
    NumberType type = promote(type_of(x[0]), type_of(x[1]));
    if (type.scalar == Scalar::Bool) type.scalar = type.weak ? Scalar::I64 : for_bools;
    const Value a = convert(emitter, x[0], type.scalar);
    return {a, convert(emitter, x[1], type.scalar), type.weak};
}

bool are_python_ints(const Numbers& x) { return is_python_int(x[0]) && is_python_int(x[1]); }

[[noreturn]] void refuse(Emitter& emitter, std::string_view symbol, const Numbers& x,
                         std::string_view advice) {
    std::string operands = describe(x[0]);
    if (x.size() > 1) operands += " and " + describe(x[1]);
    emitter.type_error(fmt::format("`{}` does not apply to {}", symbol, operands), advice);
}

std::optional<Int128> exact_power(Int128 base, Int128 exponent) {
    if (exponent < 0 || exponent > 127) return {};
    Int128 result = 1;
    for (; exponent > 0; --exponent) {
        if (__builtin_mul_overflow(result, base, &result)) return {};
    }
    return result;
}

std::optional<Int128> exact_result(Op op, Int128 a, Int128 b) {
    Int128 result = 0;
    const auto unless = [&](bool overflows) {
        return overflows ? std::nullopt : std::optional(result);
    };
    switch (op) {
    case Op::Add: return unless(__builtin_add_overflow(a, b, &result));
    case Op::Sub: return unless(__builtin_sub_overflow(a, b, &result));
    case Op::Mul: return unless(__builtin_mul_overflow(a, b, &result));
    case Op::And: return a & b;
    case Op::Or: return a | b;
    case Op::Xor: return a ^ b;
    case Op::Call: return exact_power(a, b);
    case Op::Shl: return b < 0 || b > 126 ? std::nullopt : exact_result(Op::Mul, a, Int128{1} << b);
    case Op::Shr: return b < 0 ? std::nullopt : std::optional(a >> std::min<Int128>(b, 127));
    default: break;
    }
    if (b == 0) return {};
    if (b == -1) return op == Op::Mod ? 0 : exact_result(Op::Sub, 0, a);
    const bool rounds_up = a % b != 0 && (a < 0) != (b < 0);
    return op == Op::Mod ? a % b + (rounds_up ? b : 0) : a / b - rounds_up;
}

// Constants such as 2**64 - 1 keep their value, so that they can meet a uint64 or a float.
std::optional<Number> fold_python_ints(Emitter& emitter, Op op, const Numbers& x) {
    const auto a = integer_constant(x[0]);
    const auto b = integer_constant(x[1]);
    if (!are_python_ints(x) || !a || !b) return {};
    if (const auto result = exact_result(op, *a, *b)) return python_int(emitter.context, *result);
    return {};
}

template <Op op>
Number ring(Emitter& emitter, const Numbers& x) {
    if (const auto folded = fold_python_ints(emitter, op, x)) return *folded;
    if (are_exact_ints(emitter, x)) return exact(emitter, op, x[0], x[1]);
    const Pair p = common(emitter, x, Scalar::Bool);
    if (!p.type().is_bool()) return p.give(binary(op, p.a, p.b));
    if (op == Op::Sub) refuse(emitter, "-", x, "use `^`, or convert one side with int()");
    return p.give(op == Op::Add ? p.a | p.b : p.a & p.b);
}

void check_divisor(Emitter& emitter, const Numbers& x, const char* of_ints, const char* of_floats) {
    if (are_python_ints(x)) {
        emitter.check(truth(x[1]), Error::ZeroDivision, of_ints);
    } else if (x[0].weak && x[1].weak && emitter.has_float_errors) {
        emitter.check(truth(x[1]), Error::ZeroDivision, of_floats);
    }
}

Number divide(Emitter& emitter, const Numbers& x) {
    check_divisor(emitter, x, "division by zero", "float division by zero");
    const NumberType type = promote(type_of(x[0]), type_of(x[1]));
    const Scalar real = ir::Type(type.scalar).is_float() ? type.scalar : Scalar::F64;
    const Value dividend = convert(emitter, x[0], real);
    return {dividend / convert(emitter, x[1], real), type.weak};
}

// Of Python's ints it takes those whose result fits: see lowering/integers.cpp.
template <Op op, ir::Function function>
Number floored(Emitter& emitter, const Numbers& x) {
    if (const auto folded = fold_python_ints(emitter, op, x)) return *folded;
    check_divisor(emitter, x, "integer division or modulo by zero",
                  op == Op::Mod ? "float modulo" : "float floor division by zero");
    const Pair p = common(emitter, x, Scalar::I8);
    return p.give(p.type().is_float() ? call(function, std::array{p.a, p.b})
                                      : binary(op, p.a, p.b));
}

Value float_power(const Pair& p, const Number& exponent) {
    // Python folds its own constants with the C library too.
    if (p.weak && p.a.as_float() && p.b.as_float())
        return p.a.context().real(p.type(), std::pow(*p.a.as_float(), *p.b.as_float()));
    if (!exponent.type().is_integer() || exponent.big)
        return call(ir::Function::Pow, std::array{p.a, p.b});
    return call(ir::Function::PowInt, std::array{p.a, exponent.value});
}

Number power(Emitter& emitter, const Numbers& x) {
    if (const auto folded = fold_python_ints(emitter, Op::Call, x)) return *folded;
    if (are_python_ints(x) && integer_constant(x[1]).value_or(0) < 0) {
        emitter.check(truth(x[0]), Error::ZeroDivision, "0.0 cannot be raised to a negative power");
        return power(emitter, {{convert(emitter, x[0], Scalar::F64), true}, x[1]});
    }
    const Pair p = common(emitter, x, Scalar::I8);
    if (p.type().is_integer()) return p.give(call(ir::Function::PowInt, std::array{p.a, p.b}));
    if (x[1].excess) check_int_fits(emitter, eq(x[1].excess, 0));
    const Value result = float_power(p, x[1]);
    if (p.weak) check_float_power(emitter, p.a, p.b, result);
    return p.give(result);
}

template <Op op>
Number bitwise(Emitter& emitter, const Numbers& x) {
    constexpr bool is_shift = op == Op::Shl || op == Op::Shr;
    if (!is_shift && x[0].type().is_bool() && x[1].type().is_bool()) {
        return {binary(op, x[0].value, x[1].value), x[0].weak && x[1].weak};
    }
    if (const auto folded = fold_python_ints(emitter, op, x)) return *folded;
    if (is_shift && are_python_ints(x)) {
        check_not_lost(emitter, x[1]);
        emitter.check(negate(is_negative(x[1])), Error::Value, "negative shift count");
    }
    if (are_exact_ints(emitter, x)) return exact(emitter, op, x[0], x[1]);
    const Pair p = common(emitter, x, Scalar::I8);
    if (p.type().is_float()) {
        constexpr std::string_view symbols[] = {"&", "|", "^", "~", "<<", ">>"};
        refuse(emitter, symbols[int(op) - int(Op::And)], x,
               "give both sides one integer type; int64 with uint64 makes a float64");
    }
    return p.give(binary(op, p.a, p.b));
}

// The outcome of `op` when its left side is known to be less, or else known to be greater.
bool outcome(Op op, bool is_less) { return op == Op::Ne || (op != Op::Eq && is_less); }

Value compare_integers(Emitter& emitter, Op op, const Number& a, const Number& b) {
    const auto decided = [&](bool is_less) {
        return emitter.context.boolean(outcome(op, is_less));
    };
    if (a.excess || b.excess) return exact_comparison(emitter, op, a, b);
    if (a.value.is(b.value) && a.big == b.big)
        return emitter.context.boolean(op == Op::Le || op == Op::Eq);
    const auto left = integer_constant(a);
    const auto right = integer_constant(b);
    if (left && right) {
        return *left == *right ? emitter.context.boolean(op == Op::Le || op == Op::Eq)
                               : decided(*left < *right);
    }
    const auto in = [&](ir::Type type) {
        const Scalar scalar = type.is_bool() && op <= Op::Le ? Scalar::U8 : type.scalar;
        return binary(op, cast(scalar, a.value), cast(scalar, b.value));
    };
    if (right) return surely_fits(b, a.scalar()) ? in(a.type()) : decided(*right > 0);
    if (left) return surely_fits(a, b.scalar()) ? in(b.type()) : decided(*left < 0);
    if (!a.weak && surely_fits(b, a.scalar())) return in(a.type());
    if (!b.weak && surely_fits(a, b.scalar())) return in(b.type());
    const ir::Type type = promote({a.scalar()}, {b.scalar()}).scalar;
    if (!type.is_float()) return in(type);
    // A uint64 against a signed type: a negative number is below them all.
    const bool left_is_signed = a.type().is_signed();
    return pick((left_is_signed ? a : b).value < 0, decided(left_is_signed), in(Scalar::U64));
}

// Python compares its ints with its floats exactly. Rounding keeps order, so only a tie is in
// doubt.
Value compare_exactly(Emitter& emitter, Op op, const Number& a, const Number& b, Value x, Value y) {
    const bool int_first = a.type().is_integer();
    const Number& integer = int_first ? a : b;
    const Value whole = integer.value;
    const Value real = int_first ? y : x;
    const auto is_small = [](Value value) {
        return std::abs(value.as_float().value_or(0x1p53)) < 0x1p53;
    };
    if (is_small(x) || is_small(y) || surely_fits(integer, Scalar::I32)) return binary(op, x, y);
    const Value decided = emitter.context.boolean(outcome(op, int_first));
    const Value truncated = cast(whole.type().scalar, real);
    const Value tie =
        pick(real < (whole.type().is_signed() ? 0x1p63 : 0x1p64),
             int_first ? binary(op, whole, truncated) : binary(op, truncated, whole), decided);
    const Value narrow = pick(eq(x, y), tie, binary(op, x, y));
    if (!integer.excess && !integer.big) return narrow;

    const Override unchecked(emitter.gate, emitter.context.boolean(false));
    const Number other = whole_float_as_int(real);
    const Value wide_tie = pick(real < 0x1p127,
                                int_first ? exact_comparison(emitter, op, integer, other)
                                          : exact_comparison(emitter, op, other, integer),
                                decided);
    return pick(eq(excess_of(integer), 0), narrow, pick(eq(x, y), wide_tie, binary(op, x, y)));
}

template <Op op, bool swapped = false>
Number compare(Emitter& emitter, const Numbers& x) {
    const Number& a = x[swapped];
    const Number& b = x[!swapped];
    const NumberType type = promote(type_of(a), type_of(b));
    if (!a.type().is_float() && !b.type().is_float()) {
        return {compare_integers(emitter, op, a, b), type.weak};
    }
    const Value left = convert(emitter, a, type.scalar);
    const Value right = convert(emitter, b, type.scalar);
    if (type.weak && (a.type().is_integer() || b.type().is_integer())) {
        return {compare_exactly(emitter, op, a, b, left, right), true};
    }
    return {binary(op, left, right), type.weak};
}

Number positive(Emitter& emitter, const Numbers& x) {
    if (!x[0].type().is_bool()) return x[0];
    if (!x[0].weak) refuse(emitter, "+ or -", x, "use `~` to negate it, or convert it with int()");
    return {cast(Scalar::I64, x[0].value), true};
}

Number negative(Emitter& emitter, const Numbers& x) {
    const Number operand = positive(emitter, x);
    if (!is_python_int(operand)) return {-operand.value, operand.weak};
    return ring<Op::Sub>(emitter, {python_int(emitter.context, 0), operand});
}

Number invert(Emitter& emitter, const Numbers& x) {
    if (x[0].type().is_float()) refuse(emitter, "~", x, "convert it with int()");
    if (!x[0].weak) return {~x[0].value};
    if (is_narrow(x[0])) return {~low_of(x[0]), true};
    return ring<Op::Sub>(emitter, {python_int(emitter.context, -1), x[0]});
}

Number absolute(Emitter& emitter, const Numbers& x) {
    const Number& number = x[0];
    if (number.big) return *number.big < 0 ? negative(emitter, x) : number;
    if (!number.type().is_signed() && !number.type().is_float())
        return number.weak ? positive(emitter, x) : number;
    if (!is_python_int(number)) return {abs(number.value), number.weak};
    check_not_lost(emitter, number);
    const Number negated = negative(emitter, x);
    return python_int(pick(eq(excess_of(number), 0), abs(number.value),
                           pick(excess_of(number) < 0, low_of(negated), number.value)),
                      pick(is_negative(number), excess_of(negated), excess_of(number)));
}

constexpr Ufunc operators[] = {
    {"add", 2, ring<Op::Add>, "+"},
    {"subtract", 2, ring<Op::Sub>, "-"},
    {"multiply", 2, ring<Op::Mul>, "*"},
    {"divide", 2, divide, "/"},
    {"floor_divide", 2, floored<Op::FloorDiv, ir::Function::FloorDivide>, "//"},
    {"remainder", 2, floored<Op::Mod, ir::Function::FloorMod>, "%"},
    {"power", 2, power, "**", "pow"},
    {"bitwise_and", 2, bitwise<Op::And>, "&"},
    {"bitwise_or", 2, bitwise<Op::Or>, "|"},
    {"bitwise_xor", 2, bitwise<Op::Xor>, "^"},
    {"left_shift", 2, bitwise<Op::Shl>, "<<"},
    {"right_shift", 2, bitwise<Op::Shr>, ">>"},
    {"less", 2, compare<Op::Lt>, "<"},
    {"less_equal", 2, compare<Op::Le>, "<="},
    {"greater", 2, compare<Op::Lt, true>, ">"},
    {"greater_equal", 2, compare<Op::Le, true>, ">="},
    {"equal", 2, compare<Op::Eq>, "=="},
    {"not_equal", 2, compare<Op::Ne>, "!="},
    {"positive", 1, positive, "+"},
    {"negative", 1, negative, "-"},
    {"invert", 1, invert, "~"},
    {"absolute", 1, absolute, "abs"},
};

}  // namespace

std::span<const Ufunc> operator_ufuncs() { return operators; }

const Ufunc& find_operator(std::string_view symbol, int arity) {
    for (const Ufunc& ufunc : operators) {
        if (ufunc.symbol == symbol && ufunc.arity == arity) return ufunc;
    }
    throw std::logic_error(fmt::format("there is no operator {}", symbol));
}

}  // namespace lanefold::front
