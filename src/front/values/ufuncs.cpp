// NumPy's functions of scalars that are not operators. The math module's are these, on float64.
#include <algorithm>
#include <array>
#include <limits>
#include <numbers>

#include "front/host_versions.h"
#include "front/values/integers.h"
#include "front/values/numbers.h"

namespace lanefold::front {
namespace {

using ir::Op;
using F = ir::Function;

constexpr double unbounded = std::numeric_limits<double>::infinity();

// The operands in the narrowest float type that holds each of them.
Values reals(Emitter& emitter, const Numbers& x) {
    int bytes = 0;
    bool has_sized_float = false;
    bool has_python_float = false;
    for (const Number& number : x) {
        const bool is_float = number.type().is_float();
        (number.weak ? has_python_float : has_sized_float) |= is_float;
        if (!number.weak) bytes = std::max(bytes, number.type().bytes() * (is_float ? 1 : 2));
    }
    if (has_python_float && !has_sized_float) bytes = 8;
    const auto has = [&](Scalar half) { return std::ranges::count(x, half, &Number::scalar) > 0; };
    const Scalar half = has(Scalar::BF16) ? Scalar::BF16 : Scalar::F16;
    const bool is_half = bytes <= 2 && !(has(Scalar::F16) && has(Scalar::BF16));
    const Scalar real = is_half ? half : bytes <= 4 ? Scalar::F32 : Scalar::F64;
    Values values;
    for (const Number& number : x) values.push_back(convert(emitter, number, real));
    return values;
}

Values promoted(Emitter& emitter, const Numbers& x) {
    const Scalar type = promote(type_of(x[0]), type_of(x[1])).scalar;
    return {convert(emitter, x[0], type), convert(emitter, x[1], type)};
}

Value is_nan(Value x) { return x.type().is_float() ? ne(x, x) : x.context().boolean(false); }

template <F function>
Number library(Emitter& emitter, const Numbers& x) {
    return {call(function, reals(emitter, x))};
}

template <Op op>
Number instruction(Emitter& emitter, const Numbers& x) {
    const Values v = reals(emitter, x);
    return {make(op, v[0].type(), v)};
}

template <Op op>
Number rounding(Emitter& emitter, const Numbers& x) {
    const bool keeps_integers = host_versions().numpy >= 1;
    return x[0].type().is_float() || !keeps_integers ? instruction<op>(emitter, x) : x[0];
}

template <bool to_degrees>
Number angle(Emitter& emitter, const Numbers& x) {
    const Value given = reals(emitter, x)[0];
    const Value wide = given.type().is_half() ? cast(Scalar::F32, given) : given;
    return {cast(given.type().scalar,
                 wide * (to_degrees ? 180 / std::numbers::pi : std::numbers::pi / 180))};
}

// A NaN wins. Of two equal operands, which matters only for zeros, the second does.
template <Op op>
Number extreme(Emitter& emitter, const Numbers& x) {
    const Values v = promoted(emitter, x);
    if (v[0].type().is_bool()) return {op == Op::Min ? v[0] & v[1] : v[0] | v[1]};
    if (v[0].type().is_integer()) return {binary(op, v[0], v[1])};
    return {pick(is_nan(v[0]), v[0], binary(op, v[1], v[0]))};
}

template <Op op>
Number extreme_ignoring_nan(Emitter& emitter, const Numbers& x) {
    const Values v = promoted(emitter, x);
    if (!v[0].type().is_float()) return extreme<op>(emitter, x);
    return {pick(is_nan(v[0]), v[1], binary(op, v[0], v[1]))};
}

template <Op op>
Number logical(Emitter& /*emitter*/, const Numbers& x) {
    return {op == Op::Not ? ~truth(x[0]) : binary(op, truth(x[0]), truth(x[1]))};
}

Number without_bool(const Number& x) {
    return x.type().is_bool() && !x.weak ? Number{cast(Scalar::I8, x.value)} : x;
}

Number fmod(Emitter& emitter, const Numbers& x) {
    const Values v = promoted(emitter, {without_bool(x[0]), without_bool(x[1])});
    if (v[0].type().is_float()) return {call(F::Fmod, v)};
    const Value floored = mod(v[0], v[1]);
    return {select(ne(floored, 0) & ((v[0] < 0) ^ (v[1] < 0)), floored - v[1], floored)};
}

Number sign(Emitter& emitter, const Numbers& x) {
    if (x[0].type().is_bool()) emitter.type_error("np.sign does not apply to a bool");
    const Value v = x[0].value;
    const auto constant = [&](int value) { return emitter.context.integer(v.type(), value); };
    return {
        select(v > 0, constant(1), select(v < 0, constant(-1), pick(is_nan(v), v, constant(0))))};
}

Number signbit(Emitter& /*emitter*/, const Numbers& x) {
    const Value v = without_bool(x[0]).value;
    return {(v.type().is_float() ? copysign(1.0, v) : v) < 0};
}

template <Op comparison>
Number magnitude_against_infinity(Emitter& emitter, const Numbers& x) {
    if (!x[0].type().is_float()) return {emitter.context.boolean(comparison == Op::Lt)};
    return {binary(comparison, abs(x[0].value), unbounded)};
}

Number square(Emitter& /*emitter*/, const Numbers& x) {
    const Value v = without_bool(x[0]).value;
    return {v * v};
}

Number reciprocal(Emitter& /*emitter*/, const Numbers& x) {
    const Value v = without_bool(x[0]).value;
    if (v.type().is_float()) return {1.0 / v};
    return {select(eq(v.type().is_signed() ? abs(v) : v, 1), v, 0)};
}

Number float_power(Emitter& emitter, const Numbers& x) {
    return {call(F::Pow, std::array{convert(emitter, x[0], Scalar::F64),
                                    convert(emitter, x[1], Scalar::F64)})};
}

Number heaviside(Emitter& emitter, const Numbers& x) {
    const Values v = reals(emitter, x);
    return {select(v[0] > 0, 1.0, select(v[0] < 0, 0.0, select(is_nan(v[0]), v[0], v[1])))};
}

Number ldexp(Emitter& emitter, const Numbers& x) {
    const Value mantissa = reals(emitter, {{convert(emitter, x[0], x[0].scalar())}})[0];
    return {call(F::Ldexp, std::array{mantissa, to_index(emitter, x[1])})};
}

Number frexp_exponent(Emitter& emitter, const Numbers& x) {
    return {cast(Scalar::I32, call(F::FrexpExponent, reals(emitter, x)))};
}

Number fraction(Emitter& emitter, const Numbers& x) {
    const Value v = reals(emitter, x)[0];
    return {copysign(select(eq(abs(v), unbounded), 0.0, v - unary(Op::Trunc, v)), v)};
}

// Unlike an operator, it casts a Python int that does not fit.
Number where(Emitter& emitter, const Numbers& x) {
    const Scalar type = promote(type_of(x[1]), type_of(x[2])).scalar;
    // NumPy lets a Python int wrap here, but only one that has 64 bits.
    for (const Number& arm : {x[1], x[2]}) {
        if (!is_python_int(arm) || is_narrow(arm)) continue;
        check_not_lost(emitter, arm);
        const Value excess = excess_of(arm);
        if (!ir::Type(type).is_float())
            check_int_fits(emitter, eq(excess, 0) | (eq(excess, 1) & (low_of(arm) < 0)));
    }
    const Override unchecked(emitter.gate, emitter.context.boolean(false));
    const Value if_true = convert(emitter, x[1], type);
    return {pick(truth(x[0]), if_true, convert(emitter, x[2], type))};
}

// A name that starts with "_" is the library's alone.
constexpr Ufunc functions[] = {
    {"exp", 1, library<F::Exp>, "", "exp"},
    {"exp2", 1, library<F::Exp2>, "", "exp2"},
    {"expm1", 1, library<F::Expm1>, "", "expm1"},
    {"log", 1, library<F::Log>, "", "_log"},
    {"log2", 1, library<F::Log2>, "", "log2"},
    {"log10", 1, library<F::Log10>, "", "log10"},
    {"log1p", 1, library<F::Log1p>, "", "log1p"},
    {"cbrt", 1, library<F::Cbrt>, "", "cbrt"},
    {"sin", 1, library<F::Sin>, "", "sin"},
    {"cos", 1, library<F::Cos>, "", "cos"},
    {"tan", 1, library<F::Tan>, "", "tan"},
    {"arcsin", 1, library<F::Asin>, "", "asin"},
    {"arccos", 1, library<F::Acos>, "", "acos"},
    {"arctan", 1, library<F::Atan>, "", "atan"},
    {"sinh", 1, library<F::Sinh>, "", "sinh"},
    {"cosh", 1, library<F::Cosh>, "", "cosh"},
    {"tanh", 1, library<F::Tanh>, "", "tanh"},
    {"arcsinh", 1, library<F::Asinh>, "", "asinh"},
    {"arccosh", 1, library<F::Acosh>, "", "acosh"},
    {"arctanh", 1, library<F::Atanh>, "", "atanh"},
    {"_erf", 1, library<F::Erf>, "", "erf"},
    {"_erfc", 1, library<F::Erfc>, "", "erfc"},
    {"_gamma", 1, library<F::Gamma>, "", "gamma"},
    {"_lgamma", 1, library<F::Lgamma>, "", "lgamma"},
    {"hypot", 2, library<F::Hypot>, "", "_hypot"},
    {"arctan2", 2, library<F::Atan2>, "", "atan2"},
    {"nextafter", 2, library<F::NextAfter>, "", "nextafter"},
    {"logaddexp", 2, library<F::LogAddExp>},
    {"_remainder", 2, library<F::Remainder>, "", "remainder"},
    {"_mantissa", 1, library<F::FrexpMantissa>},
    {"_exponent", 1, frexp_exponent},
    {"_fraction", 1, fraction},
    {"ldexp", 2, ldexp},
    {"fmod", 2, fmod, "", "fmod"},
    {"sqrt", 1, instruction<Op::Sqrt>, "", "sqrt"},
    {"fabs", 1, instruction<Op::Abs>, "", "fabs"},
    {"rint", 1, instruction<Op::Rint>},
    {"copysign", 2, instruction<Op::CopySign>, "", "copysign"},
    {"_fma", 3, instruction<Op::Fma>, "", "fma"},
    {"floor", 1, rounding<Op::Floor>},
    {"ceil", 1, rounding<Op::Ceil>},
    {"trunc", 1, rounding<Op::Trunc>},
    {"degrees", 1, angle<true>, "", "degrees"},
    {"radians", 1, angle<false>, "", "radians"},
    {"minimum", 2, extreme<Op::Min>},
    {"maximum", 2, extreme<Op::Max>},
    {"fmin", 2, extreme_ignoring_nan<Op::Min>},
    {"fmax", 2, extreme_ignoring_nan<Op::Max>},
    {"logical_and", 2, logical<Op::And>},
    {"logical_or", 2, logical<Op::Or>},
    {"logical_xor", 2, logical<Op::Xor>},
    {"logical_not", 1, logical<Op::Not>},
    {"isnan", 1, [](Emitter&, const Numbers& x) { return Number{is_nan(x[0].value)}; }, "",
     "isnan"},
    {"isinf", 1, magnitude_against_infinity<Op::Eq>, "", "isinf"},
    {"isfinite", 1, magnitude_against_infinity<Op::Lt>, "", "isfinite"},
    {"sign", 1, sign},
    {"signbit", 1, signbit},
    {"square", 1, square},
    {"reciprocal", 1, reciprocal},
    {"float_power", 2, float_power},
    {"heaviside", 2, heaviside},
    {"_where", 3, where},
    {"_multiply_high", 2,
     [](Emitter&, const Numbers& x) {
         return Number{binary(Op::MulHigh, x[0].value, x[1].value)};
     }},
    {"_leading_zeros", 1,
     [](Emitter&, const Numbers& x) { return Number{unary(Op::LeadingZeros, x[0].value)}; }},
};

const Ufunc* find(std::string_view Ufunc::* field, std::string_view name) {
    for (const std::span<const Ufunc> table :
         {operator_ufuncs(), std::span<const Ufunc>(functions)}) {
        for (const Ufunc& ufunc : table) {
            if (ufunc.*field == name) return &ufunc;
        }
    }
    return nullptr;
}

}  // namespace

const Ufunc* find_ufunc(std::string_view name) { return find(&Ufunc::name, name); }
const Ufunc* find_math_function(std::string_view name) { return find(&Ufunc::math_name, name); }

}  // namespace lanefold::front
