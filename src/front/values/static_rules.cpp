#include "front/values/static_rules.h"

#include <algorithm>
#include <array>

#include "front/values/integers.h"

namespace lanefold::front {
namespace {

bool is_among(std::string_view word, std::string_view words) {
    return words.find(" " + std::string(word) + " ") != std::string_view::npos;
}

Scalar widest_like(ir::Type integer) { return integer.is_unsigned() ? Scalar::U64 : Scalar::I64; }

bool has_float(const Numbers& x) {
    return std::ranges::any_of(x, [](const Number& one) { return one.type().is_float(); });
}

Scalar real_type(const Numbers& x) {
    const auto is_single = [](const Number& one) {
        return real_beside_float32(one.scalar()) == Scalar::F32;
    };
    return std::ranges::all_of(x, is_single) ? Scalar::F32 : Scalar::F64;
}

// Each of these gives the type to which an operator converts its operands.

Scalar widened(const Numbers& x) {
    if (has_float(x)) return real_type(x);
    const auto is_unsigned = [](const Number& one) { return one.type().is_unsigned(); };
    return std::ranges::all_of(x, is_unsigned) ? Scalar::U64 : Scalar::I64;
}

Scalar real(const Numbers& x) { return has_float(x) ? real_type(x) : Scalar::F64; }

Scalar logical(const Numbers& x) {
    return x[0].type().is_bool() && x[1].type().is_bool() ? Scalar::Bool : widened(x);
}

Scalar shifted(const Numbers& x) { return has_float(x) ? Scalar::F64 : widest_like(x[0].type()); }

Scalar raised(const Numbers& x) {
    return x[0].type().is_float() && !x[1].type().is_float() ? x[0].scalar() : widened(x);
}

Scalar compared(const Numbers& x) {
    return has_float(x) ? real_type(x) : unified(x[0].scalar(), x[1].scalar());
}

struct TypingRule {
    std::string_view symbols;
    Scalar (*type)(const Numbers&);
    const char* of_zero = nullptr;  // the error, if the right side must not be zero
};

constexpr TypingRule rules[] = {
    {" + - * ", widened},
    {" / ", real, "division by zero"},
    {" // ", widened, "integer division by zero"},
    {" % ", widened, "integer modulo by zero"},
    {" ** ", raised},
    {" & | ^ ", logical},
    {" << >> ", shifted},
    {" < <= > >= == != ", compared},
};

// The ufuncs that have loops for integers. The rest take those for floats.
constexpr std::string_view ufuncs_of_integers =
    " add subtract multiply floor_divide remainder fmod power bitwise_and bitwise_or bitwise_xor "
    "left_shift right_shift less less_equal greater greater_equal equal not_equal positive "
    "negative invert absolute floor ceil trunc minimum maximum fmin fmax logical_and logical_or "
    "logical_xor logical_not isnan isinf isfinite sign signbit square reciprocal float_power "
    "ldexp ";

// The result is widened only after it has wrapped.
Number unary_operation(Emitter& emitter, const Ufunc& ufunc, const Number& x) {
    const bool is_bool = x.type().is_bool();
    if (is_bool && ufunc.symbol == "~") return static_number(~x.value);
    const Scalar own = !is_bool ? x.scalar() : ufunc.symbol == "abs" ? Scalar::I8 : Scalar::I64;
    const Value result = ufunc.apply(emitter, {{cast(own, x.value)}}).value;
    const bool keeps_type = ufunc.symbol == "abs" || x.type().is_float();
    return static_number(keeps_type ? result : cast(widest_like(own), result));
}

}  // namespace

Number static_number(Value value) {
    const ir::Type type = value.type();
    return {value, type.is_bool() || type == Scalar::I64 || type == Scalar::F64};
}

Number as_static(Emitter& emitter, const Number& number) {
    if (number.subclass != nullptr) return number;
    if (number.big && !number.is_unsigned_int())
        emitter.fail("this int does not fit 64 bits", "write it as a float", "OverflowError");
    if (number.excess) check_int_fits(emitter, eq(number.excess, 0));
    Number own = static_number(number.value);
    if (!own.weak) own.converted = number.converted;
    return own;
}

Number as_pythons(const Number& number) {
    const ir::Type type = number.type();
    if (number.weak) return number;
    if (type.is_bool() || type == Scalar::U64) return {number.value, true};
    return {cast(type.is_float() ? Scalar::F64 : Scalar::I64, number.value), true};
}

Scalar unified(Scalar a, Scalar b) { return promote({a}, {b}).scalar; }

Number with_first_type(Number number, Scalar first) {
    const bool shows = ir::Type(first).is_unsigned() && number.type().is_signed();
    number.first_type = shows ? std::optional(first) : std::nullopt;
    return number;
}

Scalar real_beside_float32(Scalar type) {
    return type == Scalar::U16 ? Scalar::F64 : unified(type, Scalar::F32);
}

// A float that no int64 holds becomes the lowest one, as it does on x86.
Value static_cast_to(Emitter& emitter, const Number& number, Scalar to) {
    const Number own = as_static(emitter, number);
    const Value value = convert(emitter, {own.value, false, own.converted}, to);
    if (!own.type().is_float() || (to != Scalar::I64 && to != Scalar::I32)) return value;
    const bool is_wide = to == Scalar::I64;
    return select(abs(own.value) < (is_wide ? 0x1p63 : 0x1p31), value,
                  emitter.context.integer(to, is_wide ? INT64_MIN : INT32_MIN));
}

Number static_operation(Emitter& emitter, const Ufunc& ufunc, const Numbers& x,
                        bool raises_on_zero) {
    if (x.size() == 1) return unary_operation(emitter, ufunc, x[0]);
    const TypingRule& rule = *std::ranges::find_if(
        rules, [&](const TypingRule& each) { return is_among(ufunc.symbol, each.symbols); });
    const ir::Type type = rule.type(x);
    const Number left{static_cast_to(emitter, x[0], type.scalar)};
    Number right{static_cast_to(emitter, x[1], type.scalar)};
    if (rule.of_zero != nullptr && raises_on_zero)
        emitter.check(truth(right), ir::Error::ZeroDivision,
                      type.is_float() ? "division by zero" : rule.of_zero);
    if (rule.type == raised && !x[1].type().is_float() && has_float(x) == x[0].type().is_float()) {
        const Value exponent = static_cast_to(emitter, x[1], widest_like(x[1].type()));
        if (raises_on_zero && exponent.type().is_signed())
            emitter.check(truth(left) | (0 <= exponent), ir::Error::ZeroDivision,
                          "0 cannot be raised to a negative power");
        return static_number(call(ir::Function::PowInt, std::array{left.value, exponent}));
    }
    // The machine's shift looks only at the low bits of its count.
    if (rule.type == shifted && type.is_integer() && !range_of(emitter, right).within({0, 63}))
        right.value = right.value & 63;
    return static_number(ufunc.apply(emitter, {left, right}).value);
}

Number static_math(Emitter& emitter, const Ufunc& ufunc, const Numbers& x) {
    const Scalar type = real(x);
    Numbers reals;
    for (const Number& number : x) reals.push_back({static_cast_to(emitter, number, type)});
    return static_number(ufunc.apply(emitter, reals).value);
}

// An integer of any size gives way to a float.
Number static_ufunc(Emitter& emitter, const Ufunc& ufunc, const Numbers& x) {
    std::optional<Scalar> real;
    for (const Number& number : x) {
        if (number.type().is_float()) real = unified(real.value_or(Scalar::F32), number.scalar());
    }
    if (!real && !is_among(ufunc.name, ufuncs_of_integers)) {
        real = Scalar::F32;
        for (const Number& number : x) real = unified(*real, number.scalar());
    }
    const bool compares = is_among(ufunc.symbol, " < <= > >= == != ");
    if (compares) return {static_operation(emitter, ufunc, x, false).value};
    if (real && ufunc.name == "power" && x[0].scalar() == *real && x[1].type().is_integer())
        return {call(ir::Function::PowInt, std::array{x[0].value, x[1].value})};

    Numbers operands;
    for (const Number& number : x) {
        Scalar type = real && ufunc.name != "ldexp" ? *real : number.scalar();
        if (type == Scalar::Bool && is_among(ufunc.name, " negative positive sign "))
            type = Scalar::I8;
        operands.push_back({static_cast_to(emitter, number, type)});
    }
    if (ufunc.name == "subtract" && x[0].type().is_bool() && x[1].type().is_bool())
        return {x[0].value ^ x[1].value};
    return ufunc.apply(emitter, operands);
}

Scalar range_type(std::span<const Scalar> bounds) {
    const auto has = [&](auto holds) { return std::ranges::any_of(bounds, holds); };
    const bool has_unsigned = has([](ir::Type type) { return type.is_unsigned(); });
    if (has_unsigned && !has([](ir::Type type) { return type.is_signed(); })) return Scalar::U64;
    const auto is_wide = [](ir::Type type) {
        return type.is_integer() && !holds_exactly(Scalar::I32, type.scalar);
    };
    return has(is_wide) ? Scalar::I64 : Scalar::I32;
}

}  // namespace lanefold::front
