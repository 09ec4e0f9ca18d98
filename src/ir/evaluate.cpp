#include "ir/evaluate.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <stdexcept>

namespace lanefold::ir {
namespace {

using Lanes = std::span<const uint64_t>;
using Wide = __int128;

Wide widen(Type type, uint64_t bits) {
    return type.is_signed() ? Wide{static_cast<int64_t>(bits)} : Wide{bits};
}

[[noreturn]] void undefined(Op op, Scalar scalar) {
    throw std::logic_error(std::string(name_of(op)) + " has no meaning on " + to_string(scalar));
}

template <class Float>
using BitsOf = std::conditional_t<sizeof(Float) == 4, uint32_t, uint64_t>;

template <class Float>
Float decode(uint64_t bits) {
    return std::bit_cast<Float>(static_cast<BitsOf<Float>>(bits));
}

template <class Float>
uint64_t encode(Float value) {
    return std::bit_cast<BitsOf<Float>>(value);
}

template <class Number>
bool compare(Op op, Number a, Number b) {
    return op == Op::Lt ? a < b : op == Op::Le ? a <= b : op == Op::Eq ? a == b : a != b;
}

uint64_t integer_power(Wide base, Wide exponent) {
    if (exponent < 0) return base == 1 || base == -1 ? (exponent % 2 != 0 ? base : 1) : 0;
    uint64_t result = 1;
    for (auto square = static_cast<uint64_t>(base); exponent != 0; exponent /= 2) {
        if (exponent % 2 != 0) result *= square;
        square *= square;
    }
    return result;
}

uint64_t saturate(Type type, Wide exact) {
    const Wide count = Wide{1} << type.bits();
    const Wide least = type.is_signed() ? -count / 2 : 0;
    return std::clamp(exact, least, least + count - 1);
}

uint64_t evaluate_integer(Op op, Type type, Lanes lanes) {
    const uint64_t x = lanes[0];
    const uint64_t y = lanes.back();
    const Wide a = widen(type, x);
    const Wide b = widen(type, y);
    const bool shifts_out = b < 0 || b >= type.bits();
    const bool rounds_down =
        b != 0 && (a < 0) != (b < 0) && (op == Op::FloorDiv || op == Op::Mod) && a % b != 0;
    switch (op) {
    case Op::Add:
    case Op::Offset: return x + y;
    case Op::Sub: return x - y;
    case Op::Mul: return x * y;
    case Op::FloorDiv: return b == 0 ? 0 : a / b - rounds_down;
    case Op::Mod: return b == 0 ? 0 : a % b + (rounds_down ? b : 0);
    case Op::MulHigh: return static_cast<unsigned __int128>(a) * b >> type.bits();
    case Op::Neg: return -x;
    case Op::Abs: return a < 0 ? -x : x;
    case Op::Min: return b < a ? y : x;
    case Op::Max: return a < b ? y : x;
    case Op::And: return x & y;
    case Op::Or: return x | y;
    case Op::Xor: return x ^ y;
    case Op::Not: return ~x;
    case Op::Shl: return shifts_out ? 0 : x << y;
    case Op::Shr: return shifts_out ? -(a < 0) : a >> y;
    case Op::LeadingZeros: return x == 0 ? type.bits() : std::countl_zero(x << (64 - type.bits()));
    case Op::AddSaturating: return saturate(type, a + b);
    case Op::SubSaturating: return saturate(type, a - b);
    case Op::MulFixed: return saturate(type, a * b >> (type.bits() - 1));
    case Op::MulFixedRounding: return saturate(type, ((a * b >> (type.bits() - 2)) + 1) >> 1);
    case Op::ShrRounding: return shifts_out ? 0 : b == 0 ? a : ((a >> (y - 1)) + 1) >> 1;
    default: undefined(op, type.scalar);
    }
}

uint64_t evaluate_excess(Op op, Lanes lanes) {
    const auto whole = [&](size_t k) {
        return widen(Scalar::I64, lanes[k]) + widen(Scalar::I64, lanes[k + 1]) * (Wide{1} << 64);
    };
    constexpr auto lost = static_cast<uint64_t>(lost_excess);
    if (lanes[1] == lost || lanes[3] == lost) return lost;
    const Wide a = whole(0);
    Wide b = whole(2);
    if (op == Op::ShlExcess) {
        if (b < 0 || b > 126) return a == 0 ? 0 : lost;
        b = Wide{1} << b;
    }
    Wide exact = 0;
    const bool overflows = op == Op::AddExcess   ? __builtin_add_overflow(a, b, &exact)
                           : op == Op::SubExcess ? __builtin_sub_overflow(a, b, &exact)
                                                 : __builtin_mul_overflow(a, b, &exact);
    return overflows ? lost : (exact >> 64) + (static_cast<int64_t>(exact) < 0);
}

template <class Float>
Float floor_mod(Float a, Float b) {
    const Float rest = std::fmod(a, b);
    if (rest == 0) return std::copysign(Float{0}, b);
    return (rest < 0) != (b < 0) ? rest + b : rest;
}

template <class Float>
Float floor_divide(Float a, Float b) {
    if (b == 0) return a / b;
    const Float rest = std::fmod(a, b);
    // This quotient is within rounding of a whole number, which is then recovered.
    const Float quotient = (a - rest) / b - (rest != 0 && (rest < 0) != (b < 0));
    if (quotient == 0) return std::copysign(Float{0}, a / b);
    const Float below = std::floor(quotient);
    return quotient - below > Float{0.5} ? below + 1 : below;
}

template <class Float>
Float evaluate_call(Function function, Float a, Float b) {
    const double x = a;
    const double y = b;
    int exponent = 0;
    switch (function) {
    case Function::Exp: return std::exp(x);
    case Function::Exp2: return std::exp2(x);
    case Function::Expm1: return std::expm1(x);
    case Function::Log: return std::log(x);
    case Function::Log2: return std::log2(x);
    case Function::Log10: return std::log10(x);
    case Function::Log1p: return std::log1p(x);
    case Function::Cbrt: return std::cbrt(static_cast<long double>(x));
    case Function::Sin: return std::sin(x);
    case Function::Cos: return std::cos(x);
    case Function::Tan: return std::tan(x);
    case Function::Asin: return std::asin(x);
    case Function::Acos: return std::acos(x);
    case Function::Atan: return std::atan(x);
    case Function::Sinh: return std::sinh(x);
    case Function::Cosh: return std::cosh(x);
    case Function::Tanh: return std::tanh(x);
    case Function::Asinh: return std::asinh(x);
    case Function::Acosh: return std::acosh(x);
    case Function::Atanh: return std::atanh(x);
    case Function::Erf: return std::erf(x);
    case Function::Erfc: return std::erfc(x);
    case Function::Gamma: return std::tgamma(x);
    case Function::Lgamma: return std::lgamma(x);
    case Function::FrexpMantissa: return std::frexp(a, &exponent);
    case Function::FrexpExponent: return std::isfinite(std::frexp(a, &exponent)) ? exponent : 0;
    case Function::Pow: return std::pow(x, y);
    case Function::Hypot: return std::hypot(x, y);
    case Function::Atan2: return std::atan2(x, y);
    case Function::Fmod: return std::fmod(a, b);
    case Function::Remainder: return std::remainder(a, b);
    case Function::FloorMod: return floor_mod(a, b);
    case Function::FloorDivide: return floor_divide(a, b);
    case Function::NextAfter: return std::nextafter(a, b);
    case Function::LogAddExp:
        if (x == y) return x + std::log(2.0);
        return std::fmax(x, y) + std::log1p(std::exp(-std::fabs(x - y)));
    default: throw std::logic_error("this function takes an integer");
    }
}

template <class Float>
uint64_t evaluate_float(Op op, Scalar operand, Lanes lanes, uint64_t payload) {
    const auto a = decode<Float>(lanes[0]);
    const auto b = decode<Float>(lanes[lanes.size() > 1 ? 1 : 0]);
    const auto function = static_cast<Function>(payload);
    switch (op) {
    case Op::Add: return encode(a + b);
    case Op::Sub: return encode(a - b);
    case Op::Mul: return encode(a * b);
    case Op::Div: return encode(a / b);
    case Op::Neg: return encode(-a);
    case Op::Abs: return encode(std::fabs(a));
    case Op::Min: return encode(b < a ? b : a);
    case Op::Max: return encode(a < b ? b : a);
    case Op::Sqrt: return encode(std::sqrt(a));
    case Op::Fma: return encode(std::fma(a, b, decode<Float>(lanes[2])));
    case Op::Floor: return encode(std::floor(a));
    case Op::Ceil: return encode(std::ceil(a));
    case Op::Trunc: return encode(std::trunc(a));
    case Op::Rint: return encode(std::nearbyint(a));
    case Op::CopySign: return encode(std::copysign(a, b));
    case Op::Call:
        if (function == Function::Ldexp)
            return encode(std::scalbln(a, static_cast<int64_t>(lanes[1])));
        if (function == Function::PowInt) {
            return encode<Float>(std::pow(a, static_cast<long double>(widen(operand, lanes[1]))));
        }
        return encode(evaluate_call(function, a, b));
    default: undefined(op, operand);
    }
}

// In steps of its last place a float16 is a whole number, and its bits count those steps.
uint64_t encode_half(double value) {
    const uint64_t sign = std::signbit(value) ? 0x8000 : 0;
    if (std::isnan(value)) return sign | 0x7E00;
    const double size = std::min(std::fabs(value), 0x1p16);
    const int exponent = size < 0x1p-14 ? -14 : std::ilogb(size);
    return sign |
           (((exponent + 14) << 10) + uint64_t(std::nearbyint(std::scalbn(size, 10 - exponent))));
}

double decode_half(uint64_t bits) {
    const int field = int(bits >> 10 & 31);
    const auto fraction = static_cast<double>(bits & 1023);
    const double size = field == 31  ? (fraction == 0 ? INFINITY : NAN)
                        : field == 0 ? std::scalbn(fraction, -24)
                                     : std::scalbn(1024 + fraction, field - 25);
    return (bits & 0x8000) != 0 ? -size : size;
}

uint64_t encode_brain_float(double value) {
    if (!std::isnormal(value)) return encode(static_cast<float>(value)) >> 16;
    const int last_place = std::max(std::ilogb(value), -126) - 7;
    const double rounded = std::scalbn(std::nearbyint(std::scalbn(value, -last_place)), last_place);
    return encode(static_cast<float>(rounded)) >> 16;
}

uint64_t convert(Type to, Type from, uint64_t bits) {
    if (from.is_float()) {
        const double value = decode_float(from.scalar, bits);
        if (to.is_float()) return encode_float(to.scalar, value);
        if (to.is_bool()) return value != 0;
        return std::fabs(value) < 0x1p64 ? static_cast<uint64_t>(static_cast<Wide>(value)) : 0;
    }
    const Wide value = widen(from, bits);
    if (to.is_half()) return encode_float(to.scalar, static_cast<float>(value));
    if (to.scalar == Scalar::F32) return encode(static_cast<float>(value));
    if (to.scalar == Scalar::F64) return encode(static_cast<double>(value));
    return to.is_bool() ? bits != 0 : bits;
}

}  // namespace

uint64_t normalize(Scalar scalar, uint64_t bits) {
    const Type type = scalar;
    const int spare = 64 - type.bits();
    if (type.is_signed()) return static_cast<int64_t>(bits << spare) >> spare;
    return bits << spare >> spare;
}

uint64_t encode_float(Scalar scalar, double value) {
    if (scalar == Scalar::F16) return encode_half(value);
    if (scalar == Scalar::BF16) return encode_brain_float(value);
    return scalar == Scalar::F32 ? encode(static_cast<float>(value)) : encode(value);
}

double decode_float(Scalar scalar, uint64_t bits) {
    if (scalar == Scalar::F16) return decode_half(bits);
    if (scalar == Scalar::BF16) return decode<float>(bits << 16);
    return scalar == Scalar::F32 ? decode<float>(bits) : decode<double>(bits);
}

uint64_t evaluate(Op op, Scalar result, Scalar operand, Lanes lanes, uint64_t payload) {
    if (op == Op::Select) return lanes[0] != 0 ? lanes[1] : lanes[2];
    if (op == Op::Cast) return normalize(result, convert(result, operand, lanes[0]));
    if (op == Op::Bitcast) return normalize(result, lanes[0]);
    if (op == Op::ToHalf) return encode_half(decode<float>(lanes[0]));
    if (op == Op::FromHalf) return encode(static_cast<float>(decode_half(lanes[0])));
    if (is_excess(op)) return evaluate_excess(op, lanes);
    if (is_comparison(op)) {
        if (!Type(operand).is_float())
            return compare(op, widen(operand, lanes[0]), widen(operand, lanes[1]));
        return compare(op, decode_float(operand, lanes[0]), decode_float(operand, lanes[1]));
    }
    if (result == Scalar::F32) return evaluate_float<float>(op, operand, lanes, payload);
    if (result == Scalar::F64) return evaluate_float<double>(op, operand, lanes, payload);
    if (op == Op::Call) {
        return normalize(result, integer_power(widen(result, lanes[0]), widen(operand, lanes[1])));
    }
    return normalize(result, evaluate_integer(op, result, lanes));
}

}  // namespace lanefold::ir
