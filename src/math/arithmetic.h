// The notation in which the math functions are written.
//
// An Arithmetic stands for one width of float in one mode on one machine. It hides what differs
// between them (constants, fusion, word size), so that each function has a single source.
// It assumes that + - * / and sqrt round to nearest and that nothing rearranges them afterwards.
#pragma once

#include <limits>
#include <map>

#include "ir/builder.h"
#include "math/bits.h"
#include "math/numbers.h"
#include "target/settings.h"

namespace lanefold::math {

using ir::Operand;
using ir::Value;
using ir::Values;

inline constexpr double infinity = std::numeric_limits<double>::infinity();
inline constexpr double not_a_number = std::numeric_limits<double>::quiet_NaN();

double two_to(int exponent);

inline Value is_nan(Value x) { return ne(x, x); }
inline Value is_finite(Value x) { return abs(x) < infinity; }
inline Value rint(Value x) { return unary(ir::Op::Rint, x); }
inline Value floor(Value x) { return unary(ir::Op::Floor, x); }
// A NaN stays one.
inline Value clamp(Value x, double low, double high) { return minimum(maximum(x, low), high); }

// The number high + low, which carries more bits than one float. A null `low` is zero.
struct Pair {
    Value high;
    Value low;

    Pair(Value high, Value low = {}) : high(high), low(low) {}
    Value rounded() const { return low ? high + low : high; }
    Pair with_low(Value small) const;  // adds `small`, unless it is null, to the low part
    Pair normalized() const;           // so that `high` is the rounded value
    Pair scaled(Operand power_of_two) const;
    Pair operator-() const { return {-high, low ? -low : low}; }

    // As friends these are found only beside a Pair, and leave plain values to the IR's own.
    friend Pair operator+(const Pair& a, const Pair& b) { return a.plus(b); }
    friend Pair select(Value condition, const Pair& a, const Pair& b) {
        return a.or_else(condition, b);
    }

private:
    Pair plus(const Pair& other) const;
    Pair or_else(Value condition, const Pair& other) const;
};

Pair exact_sum(Value a, Value b);
// Half the work, for an `a` that is a multiple of b's last place, as it is when |a| >= |b|.
Pair ordered_sum(Value a, Value b);

// A whole number, far below 2^precision, that is at hand both as a float and as bits.
struct Whole {
    Value value;
    Value shifted;  // its low bits are those of value + 2 * max_exponent
};

// mantissa * 2^exponent, with the mantissa in [sqrt(1/2), sqrt(2)).
struct Factored {
    Value mantissa;
    Value exponent;
};

class Arithmetic {
public:
    // Statements go to the builder's block, for which the object must be used alone.
    Arithmetic(ir::Builder& builder, ir::Scalar type, const target::Settings& settings);

    ir::Builder& builder;
    const ir::Scalar type;
    const int precision;     // 24 or 53
    const int max_exponent;  // 127 or 1023
    const bool is_fused;
    const bool is_fast;
    const bool uses_builtins;  // the device's own approximations, where it has one

    Value number(double value) const { return builder.context().real(type, value); }
    std::span<const double> numbers(const Numbers& list) const;
    Pair pair(const Numbers& list) const;
    double smallest_normal() const { return two_to(1 - max_exponent); }

    // a * b + c, with one rounding or two.
    Value mul_add(Operand a, Operand b, Operand c) const;
    // The polynomial that is left without the first `skipped` coefficients.
    Value polynomial(Value x, const Numbers& coefficients, size_t skipped = 0) const;

    // Double-word arithmetic. Where it is not fused, factors must be below 2^(max_exponent -
    // precision/2 - 1). An infinite part makes the low word NaN.
    Pair product(const Pair& a, const Pair& b) const;  // exact for two plain floats
    Pair quotient(const Pair& a, const Pair& b) const;
    Pair root(const Pair& a) const;
    // a * b + c, where c is zero or within a factor of two of the result.
    Pair long_mul_add(const Pair& a, const Pair& b, const Pair& c) const;
    // x + x * small with what amounts to one rounding, fused or not.
    Value adjusted(Value x, Value small) const;
    // c - a * b with one rounding, for a product that is zero or within a factor of two of c.
    Value residual(Value c, Value a, Value b) const;
    // `lows` gives the leading coefficients a second word, and their terms are summed in pairs.
    Pair long_polynomial(const Pair& x, const Numbers& coefficients, const Numbers& lows) const;

    Bits bits(Value x) const { return Bits::of(x); }
    Bits pattern(uint64_t bits) const { return this->bits(builder.context().literal(type, bits)); }
    Value has_sign_bit(Value x) const { return bits(x).top_bit(); }
    Value times_sign_of(Value x, Value sign) const;

    Whole nearest(Value x) const;
    Whole nearest_product(Value x, double factor) const;
    Value power_of_two(const Whole& exponent) const;  // which must be that of a normal float
    // x * 2^exponent in two factors, so the exponent may reach twice that of a normal float.
    Value scale(Value x, const Whole& exponent) const;
    Value leading_power(Value x) const;  // of two; 0 for a subnormal

    Factored factor_normal(Value x) const;  // of a positive normal float
    // The exponent of zero, infinity, a negative number or NaN is its logarithm.
    Factored factor(Value x);

    // `usual` where `is_usual` holds, else what `rare` builds, which runs only when it is needed.
    // A repeated request under the same `name` reuses the first, so sin and cos share their work.
    Values unless(std::string_view name, Value is_usual, const Values& usual,
                  const ir::Builder::Branch& rare);

private:
    double shifter() const;
    Factored factor_with_bias(Value x, Value bias) const;

    std::map<std::pair<std::string_view, std::vector<uint32_t>>, Values> branches_;
};

}  // namespace lanefold::math
