#include "catalog.h"

#include <mpfr.h>

#include <algorithm>
#include <cmath>
#include <numbers>
#include <random>
#include <stdexcept>
#include <utility>

namespace lanefold::math_tools {
namespace {

using enum ir::Function;
using ir::Scalar;

constexpr double correctly_rounded = 0.501;

constexpr Entry entries[] = {
    {Exp, 1, -20, 20},
    {Exp2, 1, -20, 20},
    {Expm1, 1, -2, 2},
    {Log, 1, 0, 4},
    {Log2, 1, 0, 4},
    {Log10, 1, 0, 4},
    {Log1p, 1, -1, 2},
    {Cbrt, 1, -8, 8},
    {Sin, 1, -10, 10},
    {Cos, 1, -10, 10},
    {Tan, 1, -10, 10},
    {Asin, 1, -1, 1},
    {Acos, 1, -1, 1},
    {Atan, 1, -3, 3},
    {Sinh, 1, -3, 3},
    {Cosh, 1, -20, 20},
    {Tanh, 1, -3, 3},
    {Asinh, 1, -2, 2},
    {Acosh, 1, 1, 3},
    {Atanh, 1, -1, 1},
    {Erf, 1, -3, 3},
    {Erfc, 2, -2, 6},
    {Gamma, 2, -10, 20},
    {Lgamma, 2, -6, 6},
    {Pow, 1, 0, 4},
    {PowInt, 1, -4, 4},
    {Hypot, 1, -4, 4},
    {Atan2, 1, -4, 4},
    {LogAddExp, 1, -4, 2},
    {Fmod, correctly_rounded, -99, 99},
    {Remainder, correctly_rounded, -99, 99},
    {Ldexp, correctly_rounded, -4, 4},
};

struct Format {
    explicit Format(Scalar type)
        : precision(type == Scalar::F32 ? 24 : 53),
          max_exponent(type == Scalar::F32 ? 127 : 1023) {}
    double round(double x) const { return precision == 24 ? static_cast<float>(x) : x; }
    double largest() const { return std::ldexp(2 - std::ldexp(1, 1 - precision), max_exponent); }
    int least_exponent() const { return 2 - max_exponent - precision; }
    int precision;
    int max_exponent;
};

class Sampler {
public:
    Sampler(const Entry& entry, Scalar type, uint64_t seed)
        : entry_(entry), format_(type), engine_(seed) {}

    double first() { return format_.round(unrounded()); }

    // Half the time, a second operand that is hard beside `x`.
    double second(double x) {
        const ir::Function function = entry_.function;
        const double exponent = uniform(format_.least_exponent() - 2, format_.max_exponent + 2);
        const bool is_related = pick(2) == 0;
        if (takes_integer(function)) {
            const double n =
                function == Ldexp ? exponent - std::logb(x) : exponent / std::log2(std::abs(x));
            return is_related && std::abs(n) < 0x1p62 ? std::rint(n) : pick(81) - 40;
        }
        if (!is_related) return first();
        if (function == Pow) {
            const double y = exponent / std::log2(std::abs(x));
            return format_.round(x < 0 ? std::rint(y) : y);
        }
        if (function == LogAddExp && x < 0) return format_.round(near(std::log(-std::expm1(x))));
        const double ratio = pick(2) == 0 ? uniform(0, 2) : near(1.0 / (1 + pick(8)));
        return format_.round(sign() * x * ratio);
    }

private:
    double uniform(double low, double high) {
        return low + (high - low) * std::ldexp(static_cast<double>(engine_() >> 11), -53);
    }
    int pick(int count) { return static_cast<int>(engine_() % count); }
    double sign() { return pick(2) == 0 ? 1 : -1; }
    double magnitude(int least, int greatest) {
        const double mantissa = uniform(1, 2);
        return std::ldexp(mantissa, least + pick(greatest - least + 1));
    }
    double near(double x) {
        const double distance = magnitude(-format_.precision - 2, -4);
        return x + x * sign() * distance;
    }

    // Where the functions have zeros and poles, change method, overflow or underflow.
    double landmark() {
        using namespace std::numbers;
        const double whole = std::floor(magnitude(0, pick(2) == 0 ? 2 : 10));
        switch (pick(7)) {
        case 0: return whole / 2;
        case 1: return whole * ln2 / 2;
        case 2: return whole * pi / 4;
        case 3: return std::floor(magnitude(0, format_.precision - 10)) * pi / 2;
        case 4: return std::ldexp(sqrt2, pick(4) - 2) - pick(2);
        case 5:
            return (format_.max_exponent + pick(format_.precision + 4) - 2) *
                   (pick(2) == 0 ? 1 : ln2);
        default: return std::ldexp(1, pick(3) - 1);
        }
    }

    double unrounded() {
        const double direction = entry_.low < 0 || pick(8) == 0 ? sign() : 1;
        switch (pick(8)) {
        case 0: return direction * magnitude(format_.least_exponent(), format_.max_exponent);
        case 1: return direction * magnitude(-format_.precision - 8, format_.precision + 8);
        case 2: return direction * magnitude(-4, 9);
        case 3:
        case 4: return direction * near(landmark());
        default: return uniform(entry_.low, entry_.high);
        }
    }

    const Entry& entry_;
    Format format_;
    std::mt19937_64 engine_;
};

// For each exponent, the float nearest to a multiple of pi/2. Its digits are the last denominator
// that fits among the convergents of 2^exponent / (pi/2).
std::vector<double> hardest_angles(const Format& format) {
    std::vector<double> angles;
    MPFR_DECL_INIT(rest, 1400);
    for (int exponent = 1 - format.precision;
         exponent <= format.max_exponent + 1 - format.precision; ++exponent) {
        mpfr_const_pi(rest, MPFR_RNDN);
        mpfr_d_div(rest, std::ldexp(2, exponent), rest, MPFR_RNDN);
        double before = 0;
        for (double digits = 1; digits < std::ldexp(1, format.precision);) {
            mpfr_frac(rest, rest, MPFR_RNDN);
            mpfr_ui_div(rest, 1, rest, MPFR_RNDN);
            before =
                std::exchange(digits, std::floor(mpfr_get_d(rest, MPFR_RNDZ)) * digits + before);
        }
        angles.push_back(std::ldexp(before, exponent));
    }
    return angles;
}

// Raises the precision until the sum, which may cancel, has 64 good bits.
void log_add_exp(mpfr_t result, mpfr_t x, mpfr_t y) {
    if (mpfr_less_p(x, y)) mpfr_swap(x, y);
    if (!mpfr_number_p(x) || mpfr_nan_p(y)) {
        mpfr_set(result, mpfr_nan_p(y) ? y : x, MPFR_RNDN);
        return;
    }
    const auto using_scratch = [&](mpfr_t term) {
        mpfr_sub(term, y, x, MPFR_RNDN);
        mpfr_exp(term, term, MPFR_RNDN);
        mpfr_log1p(term, term, MPFR_RNDN);
        mpfr_add(result, term, x, MPFR_RNDN);
    };
    MPFR_DECL_INIT(usual, 127);
    using_scratch(usual);
    if (std::abs(mpfr_get_ld(result, MPFR_RNDN) / mpfr_get_ld(x, MPFR_RNDN)) > 0x1p-45) return;
    MPFR_DECL_INIT(wide, 255);
    using_scratch(wide);
}

}  // namespace

std::span<const Entry> catalog() { return entries; }

bool takes_integer(ir::Function function) { return function == PowInt || function == Ldexp; }

Inputs special_inputs(ir::Function function, Scalar type) {
    const Format format(type);
    const double tiny = std::ldexp(1, format.least_exponent());
    const double normal = std::ldexp(1, 1 - format.max_exponent);
    const double whole = std::ldexp(1, format.precision);
    const double largest = format.largest();
    const auto add_both_signs = [](std::vector<double>& to, std::initializer_list<double> sizes) {
        for (const double size : sizes) to.insert(to.end(), {size, -size});
    };
    std::vector<double> xs;
    add_both_signs(xs, {0, tiny, 3 * tiny, normal - tiny, normal, 1 - 1 / whole, 1 + 2 / whole});
    add_both_signs(xs, {0.25, 0.5, 1, 1.5, 2, 2.5, 3, 4, 10, 27, 1000});
    add_both_signs(xs, {whole / 2 - 0.5, whole - 1, whole, largest / 2, largest, INFINITY, NAN});
    if (function == Sin || function == Cos || function == Tan) {
        const std::vector<double> angles = hardest_angles(format);
        xs.insert(xs.end(), angles.begin(), angles.end());
    }
    std::vector<double> ys = {0};
    if (takes_integer(function)) {
        add_both_signs(ys, {1, 2, 3, 4, 31, 32, 33, 127, 149, 277, 1023, 1074, 2098});
        add_both_signs(ys, {0x1p24 + 1, 0x1p31, 0x1p53 - 1, 0x1p62});
    } else if (arity(function) == 2) {
        ys = xs;
    }
    Inputs inputs;
    for (const double x : xs) {
        inputs.x.insert(inputs.x.end(), ys.size(), x);
        inputs.y.insert(inputs.y.end(), ys.begin(), ys.end());
    }
    return inputs;
}

Inputs random_inputs(const Entry& entry, Scalar type, size_t count, uint64_t seed) {
    Sampler sampler(entry, type, seed);
    Inputs inputs;
    for (size_t k = 0; k < count; ++k) {
        inputs.x.push_back(sampler.first());
        inputs.y.push_back(arity(entry.function) == 2 ? sampler.second(inputs.x.back()) : 0);
    }
    return inputs;
}

long double reference(ir::Function function, double x, double y) {
    MPFR_DECL_INIT(a, 53);
    MPFR_DECL_INIT(b, 53);
    MPFR_DECL_INIT(result, 64);
    mpfr_set_d(a, x, MPFR_RNDN);
    mpfr_set_d(b, y, MPFR_RNDN);
    const auto of_one = [&](auto compute) { compute(result, a, MPFR_RNDN); };
    const auto of_two = [&](auto compute) { compute(result, a, b, MPFR_RNDN); };
    int sign = 0;
    switch (function) {
    case Exp: of_one(mpfr_exp); break;
    case Exp2: of_one(mpfr_exp2); break;
    case Expm1: of_one(mpfr_expm1); break;
    case Log: of_one(mpfr_log); break;
    case Log2: of_one(mpfr_log2); break;
    case Log10: of_one(mpfr_log10); break;
    case Log1p: of_one(mpfr_log1p); break;
    case Cbrt: of_one(mpfr_cbrt); break;
    case Sin: of_one(mpfr_sin); break;
    case Cos: of_one(mpfr_cos); break;
    case Tan: of_one(mpfr_tan); break;
    case Asin: of_one(mpfr_asin); break;
    case Acos: of_one(mpfr_acos); break;
    case Atan: of_one(mpfr_atan); break;
    case Sinh: of_one(mpfr_sinh); break;
    case Cosh: of_one(mpfr_cosh); break;
    case Tanh: of_one(mpfr_tanh); break;
    case Asinh: of_one(mpfr_asinh); break;
    case Acosh: of_one(mpfr_acosh); break;
    case Atanh: of_one(mpfr_atanh); break;
    case Erf: of_one(mpfr_erf); break;
    case Erfc: of_one(mpfr_erfc); break;
    case Gamma: of_one(mpfr_gamma); break;
    case Lgamma: mpfr_lgamma(result, &sign, a, MPFR_RNDN); break;
    case Pow:
    case PowInt: of_two(mpfr_pow); break;
    case Hypot: of_two(mpfr_hypot); break;
    case Atan2: of_two(mpfr_atan2); break;
    case Fmod: of_two(mpfr_fmod); break;
    case Remainder: of_two(mpfr_remainder); break;
    case LogAddExp: log_add_exp(result, a, b); break;
    case Ldexp: mpfr_mul_2si(result, a, static_cast<long>(y), MPFR_RNDN); break;
    default: throw std::invalid_argument("the function is not in the catalog");
    }
    return mpfr_get_ld(result, MPFR_RNDN);
}

double absolute_below(ir::Function function, double x) {
    return function == Lgamma && x < -2 ? 0.125 : 0;
}

double ulp_error(Scalar type, double actual, long double expected, double absolute_below) {
    if (std::isnan(actual) || std::isnan(expected))
        return std::isnan(actual) && std::isnan(expected) ? 0 : INFINITY;
    if (actual == 0 && absolute_below == 0 && std::signbit(actual) != std::signbit(expected))
        return INFINITY;
    const Format format(type);
    const long double overflow = std::ldexp(2.0L, format.max_exponent);
    const long double distance = std::abs(std::clamp<long double>(actual, -overflow, overflow) -
                                          std::clamp(expected, -overflow, overflow));
    const int exponent = std::ilogb(std::max<long double>(std::abs(expected), absolute_below));
    const int binade = std::clamp(exponent, 1 - format.max_exponent, format.max_exponent);
    return static_cast<double>(std::ldexp(distance, format.precision - 1 - binade));
}

}  // namespace lanefold::math_tools
