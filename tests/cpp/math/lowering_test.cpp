// The shape of what `lower-math` builds, and where it puts it.
#include <fmt/core.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <bit>
#include <cmath>

#include "compiled.h"
#include "ir/evaluate.h"
#include "ir/operations.h"
#include "ir/text.h"
#include "ir/verify.h"
#include "ir/walk.h"
#include "math/lower_math.h"

namespace lanefold::math {
namespace {

using ir::Function;
using ir::Kind;
using ir::Op;
using ir::Scalar;
using ir::Value;
using target::MathMode;

ir::Kernel lowered(ir::Kernel kernel, const target::Settings& settings) {
    lower_math(kernel, settings);
    ir::verify(kernel);
    return kernel;
}

ir::Kernel lowered(const std::string& text, const target::Settings& settings = {}) {
    return lowered(ir::parse("lanefold ir 1\nkernel k" + text), settings);
}

template <class Predicate>
int64_t count_nodes(const ir::Kernel& kernel, const Predicate& predicate) {
    ir::ValueSet nodes;
    for_each_use(kernel.body, [&](Value use) { collect(use, nodes); });
    return std::count_if(nodes.begin(), nodes.end(), predicate);
}

int64_t count_nodes(const ir::Kernel& kernel, Op op) {
    return count_nodes(kernel, [&](Value value) { return value.is(op); });
}

void for_each_lowering(Scalar type, const target::Settings& settings,
                       const std::function<void(const ir::Kernel&)>& visit) {
    for (int number = 0; number <= static_cast<int>(Function::PowInt); ++number) {
        const auto function = static_cast<Function>(number);
        SCOPED_TRACE(name_of(function));
        visit(lowered(math_tools::loop_over(function, type, {}), settings));
    }
}

TEST(LowerMath, NeverFusesInReproducibleMode) {
    for (const Scalar type : {Scalar::F32, Scalar::F64}) {
        for_each_lowering(type, {.math = MathMode::Reproducible}, [](const ir::Kernel& kernel) {
            EXPECT_EQ(count_nodes(kernel, Op::Call), 0);
            EXPECT_EQ(count_nodes(kernel, Op::Fma), 0);
        });
    }
    EXPECT_GT(count_nodes(lowered("(%x: f32) { yield exp(%x) }"), Op::Fma), 0);
}

TEST(LowerMath, KeepsFloat32OutOfFloat64) {
    for (const MathMode mode : {MathMode::Accurate, MathMode::Reproducible, MathMode::Fast}) {
        for_each_lowering(Scalar::F32, {.math = mode}, [](const ir::Kernel& kernel) {
            EXPECT_EQ(count_nodes(kernel, [](Value value) { return value.type() == Scalar::F64; }),
                      0);
        });
    }
}

TEST(LowerMath, LeavesOnlyFastFloat32CallsToTheDevice) {
    const auto calls_left = [](const char* text, MathMode mode) {
        return count_nodes(lowered(text, {{.has_math_builtins = true}, mode}), Op::Call);
    };
    EXPECT_EQ(calls_left("(%x: f32) { yield sin(%x), erf(%x) }", MathMode::Fast), 1);
    EXPECT_EQ(calls_left("(%x: f32) { yield pow(%x, %x) }", MathMode::Fast), 2);
    EXPECT_EQ(calls_left("(%x: f64) { yield sin(%x) }", MathMode::Fast), 0);
    EXPECT_EQ(calls_left("(%x: f32) { yield sin(%x) }", MathMode::Accurate), 0);
}

TEST(LowerMath, SharesOneRareBranchBetweenRelatedCalls) {
    for (const char* calls :
         {"sin(%x), cos(%x), tan(%x)", "floor_mod(%x, %y), floor_divide(%x, %y)"}) {
        const ir::Kernel kernel = lowered(fmt::format("(%x: f64, %y: f64) {{ yield {} }}", calls));
        ASSERT_EQ(kernel.body.statements.size(), 1) << calls;
        EXPECT_TRUE(kernel.body.statements[0].rare);
    }
}

TEST(LowerMath, ExpandsAnInvariantCallOutsideTheLoop) {
    const ir::Kernel kernel = lowered(R"((%x: f64, %n: i64) {
        %sum: f64 = for %i: i64 in range(0, %n) with (%total: f64 = %x) { yield add(%total, log(%x)) }
        yield %sum
    })");
    ASSERT_EQ(kernel.body.statements.size(), 2);
    EXPECT_TRUE(kernel.body.statements[0].is(Kind::If));
    EXPECT_TRUE(kernel.body.statements[1].body().statements.empty());
}

TEST(LowerMath, FoldsLiteralsToTheBitsOfVariables) {
    for (const char* name : {"exp", "log", "sin", "gamma"}) {
        const ir::Kernel kernel =
            lowered(fmt::format("(%x: f64) {{ yield {0}(%x), {0}(2.7:f64) }}", name));
        const std::vector<uint64_t> results =
            interpret(kernel, std::array{std::bit_cast<uint64_t>(2.7)}).results;
        EXPECT_TRUE(kernel.body.yields[1].is(Op::Literal)) << name;
        EXPECT_EQ(results[0], results[1]) << name;
    }
}

TEST(LowerMath, ExpandsCallsThatAreAlreadyVectors) {
    const ir::Kernel kernel = lowered(R"((%i: i32) {
        %v = log2(cast<f32x4>(ramp<i32x4>(%i, 1:i32)))
        yield extract<0>(%v), extract<3>(%v)
    })");
    const std::vector<uint64_t> results = interpret(kernel, std::array<uint64_t, 1>{1}).results;
    EXPECT_EQ(ir::decode_float(Scalar::F32, results[0]), 0);
    EXPECT_EQ(ir::decode_float(Scalar::F32, results[1]), 2);
}

uint64_t wrapped_power(Scalar type, int64_t base, int64_t exponent) {
    if (exponent < 0) {
        const bool is_unit = base == 1 || (base == -1 && ir::Type(type).is_signed());
        return !is_unit ? 0 : exponent % 2 == 0 ? 1 : base;
    }
    uint64_t power = 1;
    for (int64_t k = 0; k < exponent; ++k) power *= static_cast<uint64_t>(base);
    return ir::normalize(type, power);
}

TEST(IntegerPower, WrapsAndTruncatesForLiteralAndVariableExponents) {
    for (const Scalar type : {Scalar::I8, Scalar::U8, Scalar::I32, Scalar::I64, Scalar::U64}) {
        for (const int64_t exponent : {-9, -2, -1, 0, 1, 2, 3, 7, 64, 1001}) {
            const ir::Kernel kernel = lowered(
                fmt::format("(%x: {}, %n: i64) {{ yield pow_int(%x, %n), pow_int(%x, {}) }}",
                            to_string(ir::Type(type)), exponent));
            for (const int64_t base : {-128, -3, -1, 0, 1, 2, 127}) {
                const std::array arguments = {ir::normalize(type, base),
                                              static_cast<uint64_t>(exponent)};
                EXPECT_EQ(interpret(kernel, arguments).results,
                          std::vector(2, wrapped_power(type, base, exponent)))
                    << base << " ** " << exponent;
            }
        }
    }
}

TEST(WholePower, TakesExponentsOfEveryIntegerType) {
    const auto power = [](const char* type, double x, uint64_t n) {
        const ir::Kernel kernel =
            lowered(fmt::format("(%x: f64, %n: {}) {{ yield pow_int(%x, %n) }}", type));
        return std::bit_cast<double>(
            interpret(kernel, std::array{std::bit_cast<uint64_t>(x), n}).results[0]);
    };
    EXPECT_EQ(power("i8", 2, -128), 0x1p-128);
    EXPECT_EQ(power("u8", -2, 255), -0x1p255);
    EXPECT_EQ(power("i32", -2, -3), -0.125);
    EXPECT_EQ(power("i64", -1, INT64_MAX), -1);
    EXPECT_EQ(power("i64", -2, INT64_MIN), 0);
    EXPECT_EQ(power("u64", -2, UINT64_MAX), -INFINITY);
}

TEST(Cost, FollowsTheWorkDone) {
    EXPECT_LT(cost(Function::Exp, Scalar::F32), 25);
    EXPECT_LT(cost(Function::Exp, Scalar::F32), cost(Function::Exp, Scalar::F64));
    EXPECT_LT(cost(Function::Sin, Scalar::F64), cost(Function::Pow, Scalar::F64));
    EXPECT_GT(cost(Function::PowInt, Scalar::I32), 0);
}

}  // namespace
}  // namespace lanefold::math
