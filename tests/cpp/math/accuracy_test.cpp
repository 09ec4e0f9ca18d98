// Every function against MPFR or the C library, on special values and a seeded sample.
#include <fmt/core.h>
#include <gtest/gtest.h>

#include <bit>
#include <cmath>

#include "compiled.h"
#include "effort.h"

namespace lanefold::math_tools {
namespace {

using driver::Backend;
using ir::Function;
using ir::Scalar;
using target::MathMode;

constexpr Scalar widths[] = {Scalar::F32, Scalar::F64};

const Entry& entry_of(Function function) {
    return *std::find_if(catalog().begin(), catalog().end(),
                         [&](const Entry& entry) { return entry.function == function; });
}

// The special inputs, then random ones.
Inputs inputs_for(const Entry& entry, Scalar type, int count) {
    Inputs inputs = special_inputs(entry.function, type);
    const Inputs random = random_inputs(entry, type, effort(count), 1);
    inputs.x.insert(inputs.x.end(), random.x.begin(), random.x.end());
    inputs.y.insert(inputs.y.end(), random.y.begin(), random.y.end());
    return inputs;
}

std::string describe(Function function, Scalar type, const Inputs& inputs, size_t k) {
    return fmt::format("{} of {} at {:a}, {:a}", name_of(function), to_string(ir::Type(type)),
                       inputs.x[k], inputs.y[k]);
}

// Which NaN it is depends on the order in which an instruction takes its operands.
bool is_same(double a, double b) {
    return std::bit_cast<uint64_t>(a) == std::bit_cast<uint64_t>(b) ||
           (std::isnan(a) && std::isnan(b));
}

class Sample {
public:
    Sample(Function function, Scalar type, Inputs inputs)
        : function_(function), type_(type), inputs_(std::move(inputs)) {
        for (size_t k = 0; k < inputs_.x.size(); ++k)
            expected_.push_back(reference(function, inputs_.x[k], inputs_.y[k]));
    }

    void expect_within(double bound, const Variant& variant) const {
        const std::vector<double> actual = Compiled(function_, type_, variant)(inputs_);
        for (size_t k = 0; k < actual.size(); ++k) {
            const double error =
                ulp_error(type_, actual[k], expected_[k], absolute_below(function_, inputs_.x[k]));
            ASSERT_LT(error, bound) << describe(function_, type_, inputs_, k) << " in mode "
                                    << static_cast<int>(variant.math);
        }
    }

private:
    Function function_;
    Scalar type_;
    Inputs inputs_;
    std::vector<long double> expected_;
};

void expect_interpreters_bits(Function function, Scalar type, const Inputs& inputs,
                              const std::vector<Variant>& variants) {
    const Variant interpreter = {.math = MathMode::Reproducible,
                                 .backend = Backend::Interpreter,
                                 .lanes = 1,
                                 .literal_y = variants[0].literal_y};
    const std::vector<double> expected = Compiled(function, type, interpreter)(inputs);
    for (const Variant& variant : variants) {
        const std::vector<double> actual = Compiled(function, type, variant)(inputs);
        for (size_t k = 0; k < actual.size(); ++k) {
            ASSERT_PRED2(is_same, actual[k], expected[k])
                << describe(function, type, inputs, k) << " on " << variant.lanes << " lanes";
        }
    }
}

TEST(UlpError, CountsPlacesOfTheExpectedValue) {
    EXPECT_EQ(ulp_error(Scalar::F32, 1 + 0x1p-23, 1), 1);
    EXPECT_EQ(ulp_error(Scalar::F64, 1, 1 - 0x1p-54L), 0.5);
    EXPECT_EQ(ulp_error(Scalar::F32, 0, 0x1p-148), 2);
    EXPECT_EQ(ulp_error(Scalar::F32, 0x1.fffffep127, INFINITY), 1);
    EXPECT_EQ(ulp_error(Scalar::F64, -0.0, 0), INFINITY);
    EXPECT_EQ(ulp_error(Scalar::F64, NAN, INFINITY), INFINITY);
}

TEST(SpecialInputs, IncludeTheKnownWorstAngle) {
    const std::vector<double> angles = special_inputs(Function::Cos, Scalar::F64).x;
    EXPECT_GT(std::count(angles.begin(), angles.end(), 6381956970095103 * 0x1p797), 0);
}

class EachFunction : public testing::TestWithParam<Entry> {};

INSTANTIATE_TEST_SUITE_P(Math, EachFunction, testing::ValuesIn(catalog().begin(), catalog().end()),
                         [](const auto& test) {
                             return std::string(name_of(test.param.function));
                         });

// A bound under 1 ULP also means that a result which a float can hold comes out exactly.
TEST_P(EachFunction, StaysWithinItsBound) {
    const Entry& entry = GetParam();
    for (const Scalar type : widths) {
        const Sample sample(entry.function, type, inputs_for(entry, type, 4000));
        sample.expect_within(entry.bound, {.math = MathMode::Accurate});
        sample.expect_within(entry.bound, {.math = MathMode::Reproducible});
        if (entry.function == Function::Pow) continue;
        sample.expect_within(4, {.math = MathMode::Fast});
        sample.expect_within(4, {.math = MathMode::Fast, .has_fma = false});
    }
}

TEST_P(EachFunction, IsReproducible) {
    constexpr MathMode math = MathMode::Reproducible;
    std::vector<Variant> variants = {
        {.math = MathMode::Accurate, .has_fma = false, .lanes = 1},
    };
    for (int lanes = 2; lanes <= 16; lanes *= 2) variants.push_back({.math = math, .lanes = lanes});
    for (const Scalar type : widths)
        expect_interpreters_bits(GetParam().function, type, inputs_for(GetParam(), type, 300),
                                 variants);
}

TEST(FastPow, LosesBitsOnlyAsTheExponentOfTheResultGrows) {
    for (const Scalar type : widths) {
        const Inputs inputs = inputs_for(entry_of(Function::Pow), type, 4000);
        const std::vector<double> actual =
            Compiled(Function::Pow, type, {.math = MathMode::Fast})(inputs);
        for (size_t k = 0; k < actual.size(); ++k) {
            const long double expected = reference(Function::Pow, inputs.x[k], inputs.y[k]);
            const long double octaves = std::abs(std::log2(std::abs(expected)));
            ASSERT_LT(ulp_error(type, actual[k], expected),
                      4 + (std::isfinite(octaves) ? 4 * octaves : 0))
                << describe(Function::Pow, type, inputs, k);
        }
    }
}

TEST(Power, KeepsItsPromisesForLiteralExponents) {
    const std::pair<Function, double> cases[] = {
        {Function::PowInt, -1000}, {Function::PowInt, -32}, {Function::PowInt, -3},
        {Function::PowInt, -2},    {Function::PowInt, -1},  {Function::PowInt, 0},
        {Function::PowInt, 1},     {Function::PowInt, 2},   {Function::PowInt, 3},
        {Function::PowInt, 4},     {Function::PowInt, 31},  {Function::PowInt, 33},
        {Function::Pow, 0.5},      {Function::Pow, 1.5},    {Function::Pow, 5},
        {Function::Pow, INFINITY}, {Function::Pow, -0.5},   {Function::Pow, -1.5},
        {Function::Pow, 3.5},      {Function::Pow, -3.5},
    };
    for (const Scalar type : widths) {
        for (const auto [function, y] : cases) {
            Inputs inputs = inputs_for(entry_of(Function::Cbrt), type, 500);
            // Bases whose powers lie at either end of the range.
            const int top = type == Scalar::F32 ? 128 : 1024;
            for (int step = 0; step < 650 && std::abs(y) > 1; ++step) {
                const double exponent = top - 30 + 0.13 * step;
                for (const double base : {std::exp2(exponent / y), -std::exp2(-exponent / y)})
                    inputs.x.push_back(type == Scalar::F32 ? static_cast<float>(base) : base);
            }
            inputs.y.assign(inputs.x.size(), y);
            const Sample sample(function, type, inputs);
            sample.expect_within(1, {.math = MathMode::Accurate, .literal_y = y});
            sample.expect_within(1, {.math = MathMode::Reproducible, .literal_y = y});
            expect_interpreters_bits(function, type, inputs,
                                     {{.math = MathMode::Reproducible, .literal_y = y}});
            if (function == Function::PowInt)
                sample.expect_within(4, {.math = MathMode::Fast, .literal_y = y});
        }
    }
}

// Python's divmod, as its language reference and NumPy define it.
template <class Float>
std::pair<Float, Float> divmod(Float x, Float y) {
    Float rest = std::fmod(x, y);
    if (y == 0) return {x / y, rest};
    Float quotient = (x - rest) / y;
    if (rest != 0 && (rest < 0) != (y < 0))
        std::tie(quotient, rest) = std::pair(quotient - 1, rest + y);
    const Float whole =
        std::floor(quotient) + (quotient - std::floor(quotient) > Float(0.5) ? 1 : 0);
    return {quotient == 0 ? std::copysign(Float(0), x / y) : whole,
            rest == 0 ? std::copysign(Float(0), y) : rest};
}

template <class Float>
double exact_value(Function function, Float x, Float y) {
    int exponent = 0;
    const Float mantissa = std::frexp(x, &exponent);
    switch (function) {
    case Function::FrexpMantissa: return mantissa;
    case Function::FrexpExponent: return exponent;
    case Function::NextAfter: return std::nextafter(x, y);
    case Function::FloorDivide: return divmod(x, y).first;
    default: return divmod(x, y).second;
    }
}

TEST(ExactFunctions, MatchTheCLibrary) {
    const Variant variants[] = {
        {}, {.math = MathMode::Reproducible}, {.math = MathMode::Fast, .lanes = 1}};
    for (const Scalar type : widths) {
        const Inputs inputs = inputs_for(entry_of(Function::Fmod), type, 4000);
        for (const Function function :
             {Function::FrexpMantissa, Function::FrexpExponent, Function::NextAfter,
              Function::FloorMod, Function::FloorDivide}) {
            for (const Variant& variant : variants) {
                const std::vector<double> actual = Compiled(function, type, variant)(inputs);
                for (size_t k = 0; k < actual.size(); ++k) {
                    const double x = inputs.x[k];
                    const double y = inputs.y[k];
                    const double expected = type == Scalar::F32 ? exact_value<float>(function, x, y)
                                                                : exact_value(function, x, y);
                    ASSERT_PRED2(is_same, actual[k], expected)
                        << describe(function, type, inputs, k);
                }
            }
        }
    }
}

}  // namespace
}  // namespace lanefold::math_tools
