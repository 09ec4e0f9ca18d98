// An example of each kind of rewrite on values, and of each trap where a rule must not fire.
#include <gmock/gmock.h>

#include <cfloat>
#include <cmath>
#include <ctime>
#include <iostream>

#include "effort.h"
#include "ir/evaluate.h"
#include "ir/interpreter.h"
#include "ir/text.h"
#include "ir/walk.h"
#include "simplify/generator.h"
#include "simplify/passes.h"
#include "simplify/rewriter.h"
#include "simplify/support.h"

namespace lanefold::simplify {
namespace {

using ir::Function;
using ir::Op;
using ir::Scalar;
using ir::Value;

size_t size_of(Value value) {
    ir::ValueSet nodes;
    ir::collect(value, nodes);
    return nodes.size();
}

struct Rewriting : testing::Test {
    Value below(int64_t end) { return c.variable(Scalar::Index, "i", {0, end - 1}); }
    Value below(Value end) {
        const Value index = c.variable(Scalar::Index, "i");
        facts.assume_in_range(index, number(0), end, number(1));
        return index;
    }
    Value either_sign(const char* name) {
        return c.variable(Scalar::Index, name, {-100000, 100000});
    }
    Value number(int64_t value) { return c.integer(Scalar::Index, value); }
    Value power(Value base, double exponent) {
        return call(Function::Pow, std::array{base, c.real(base.type(), exponent)});
    }
    Value whole_power(Value base, int64_t exponent) {
        return call(Function::PowInt, std::array{base, c.i64(exponent)});
    }

    Value rewritten(Value value) { return Rewriter(facts, settings, trace)(value); }

    // `after` may spell the result with its terms in another order, but not with fewer nodes.
    testing::AssertionResult becomes(Value before, Value after) {
        const Value result = rewritten(before);
        if (result.is(rewritten(after)) && size_of(result) <= size_of(after)) {
            return testing::AssertionSuccess();
        }
        return testing::AssertionFailure() << "it became " << ir::print(result);
    }
    testing::AssertionResult stays(Value value) {
        const Value result = rewritten(value);
        return testing::AssertionResult(result.is(value)) << "it became " << ir::print(result);
    }

    // The rewritten expression at f = input.
    double at(Value value, double input, Value variable) {
        ir::Kernel kernel{context};
        kernel.body = {{variable}, {}, {rewritten(value)}};
        const std::array arguments{ir::encode_float(variable.type().scalar, input)};
        return ir::decode_float(value.type().scalar, ir::interpret(kernel, arguments).results[0]);
    }

    std::shared_ptr<ir::Context> context = std::make_shared<ir::Context>();
    ir::Context& c = *context;
    analysis::Facts facts;
    target::Settings settings;
    Trace trace = counting_trace();
    Value x = either_sign("x");
    Value y = either_sign("y");
    Value z = either_sign("z");
    Value n = c.variable(Scalar::Index, "n", {0, 100000});
    Value v = c.variable(Scalar::I8, "v");
    Value f = c.variable(Scalar::F64, "f");
    Value e = c.variable(Scalar::F64, "e");
    Value s = c.variable(Scalar::F32, "s");
    Value g = c.variable(Scalar::Bool, "g");
    Value h = c.variable(Scalar::Bool, "h");
    Value yes = c.boolean(true);
    Value no = c.boolean(false);
    Value invalid = c.invalid(Scalar::Index);
};

#define BECOMES(before, after) EXPECT_TRUE(becomes(before, after))
#define STAYS(value) EXPECT_TRUE(stays(value))

TEST_F(Rewriting, FactsDecide) {
    const Value i = below(8);
    BECOMES(i < 8, yes);
    BECOMES(maximum(i, 9), number(9));
    BECOMES(minimum(i, 9), i);
    BECOMES(below(1), number(0));
    const Value sixteens = c.variable(Scalar::Index, "n", {0, 1600, 16});
    BECOMES(mod(sixteens, 8), number(0));
    BECOMES(mod(sixteens + x, 8), mod(x, 8));
    const Value j = below(n);
    BECOMES(mod(j, n), j);
    BECOMES(floordiv(j, n), number(0));
    BECOMES(abs(i) + abs(-i - 1), i * 2 + 1);
    BECOMES(minimum(minimum(x, 5), 3), minimum(x, 3));
    BECOMES(maximum(maximum(x, 5), 7), maximum(x, 7));
}

TEST_F(Rewriting, ConstantsFoldAtTheirType) {
    BECOMES(c.integer(Scalar::I8, 100) + 100, c.integer(Scalar::I8, -56));
    EXPECT_TRUE(std::isnan(*rewritten(c.real(Scalar::F64, 0) / 0.0).as_float()));
    BECOMES(bitcast(Scalar::U32, c.real(Scalar::F32, 1)), c.integer(Scalar::U32, 0x3f800000));
}

TEST_F(Rewriting, IntegerIdentities) {
    for (const Value same : {x + 0, x * 1, floordiv(x, 1), x | 0, x << 0, x ^ y ^ y, maximum(x, x),
                             minimum(x, x), x & x, x | x, ~~x, x & -1}) {
        BECOMES(same, x);
    }
    for (const Value zero : {x * 0, x & 0, x ^ x, mod(x, x), x & ~x, floordiv(x, 0)})
        BECOMES(zero, number(0));
    BECOMES(floordiv(x, -1), -x);
    BECOMES(x < x, no);
    BECOMES(ne(x, x), no);
    BECOMES((x & -8) >> 3, x >> 3);
    BECOMES(x & 12 & 6, x & 4);
    BECOMES(floordiv(n + 1, n + 1), number(1));
}

TEST_F(Rewriting, Booleans) {
    for (const Value same :
         {~~g, g & yes, select(g, yes, no), ne(cast(Scalar::I32, g), 0), ne(g, no)}) {
        BECOMES(same, g);
    }
    BECOMES(g | ~g, yes);
    BECOMES(eq(g, no), ~g);
    BECOMES((x < y) | ~(x < y), yes);
    // The IR has no arithmetic on Bool. What NumPy calls * and + there are these.
    BECOMES(select(g, h, no), g & h);
    BECOMES(select(g, yes, h), g | h);
    BECOMES(select(g, no, h), ~g & h);
    BECOMES(select(g, h, yes), ~g | h);
    BECOMES(select(eq(x, y), y, x), x);
    BECOMES(select(eq(x, y), x, y), y);
    const Value real = c.variable(Scalar::F64);
    BECOMES(real < real, no);
}

TEST_F(Rewriting, SumsHaveOneForm) {
    EXPECT_TRUE(rewritten(3 + y + 2 * x + x).is(rewritten(y + 3 * x + 3)));
    BECOMES((x * 2) * 3, x * 6);
    EXPECT_TRUE(rewritten(4 * (x + 1)).is(x * 4 + 4));
    const Value i = below(8);
    const Value j = below(8);
    EXPECT_TRUE(rewritten((i + j) * 4).is(i * 4 + j * 4));
    const Value high =
        c.variable(Scalar::Index, "high", {(int64_t{1} << 62) - 9, int64_t{1} << 62});
    const Value low =
        c.variable(Scalar::Index, "low", {-(int64_t{1} << 62), 9 - (int64_t{1} << 62)});
    STAYS((high + low) * 4);
    BECOMES((x + 1) * y - x * y, y);
}

TEST_F(Rewriting, Selects) {
    BECOMES(select(g, x, x), x);
    BECOMES(select(yes, x, y), x);
    EXPECT_TRUE(rewritten(select(~g, x, y)).is(select(g, y, x)));
    BECOMES(select(g, select(g, x, y), z), select(g, x, z));
    BECOMES(select(g, x, select(g, y, z)), select(g, x, z));
    EXPECT_TRUE(rewritten(select(g, select(h, x, y), y)).is(select(g & h, x, y)));
    EXPECT_TRUE(rewritten(select(g, x, select(h, x, y))).is(select(g | h, x, y)));
    BECOMES(select(g, 1, x) + select(g, 2, y), select(g, 3, x + y));
    BECOMES(select(g, x, 0) + select(g, 0, y), select(g, x, y));
    BECOMES(select(x < 3, 3, x), maximum(x, 3));
    BECOMES(select(x + 1 < n, x + 1, n), minimum(n, x + 1));
    BECOMES(select(e < f, e, f), minimum(f, e));
    STAYS(select(g, f, 0.0) + select(g, 0.0, e));
}

TEST_F(Rewriting, AComparisonLeavesTheSpellingOfAProductAlone) {
    const Value small = c.variable(Scalar::I8, "small", {-8, 8});
    const Value any = c.variable(Scalar::I8, "any");
    Rewriter rewriter(facts, settings, trace);
    rewriter(eq(any * small * mod(small, 2), 36));
    EXPECT_THAT(rewriter.cycle(), testing::IsEmpty());
}

TEST_F(Rewriting, Comparisons) {
    BECOMES(x + 3 < 10, x < 7);
    BECOMES(3 * x < 10, x < 4);
    BECOMES(floordiv(x, 4) < 3, x < 12);
    BECOMES(3 <= floordiv(x, 4), 12 <= x);
    BECOMES(-x < -y, y < x);
    BECOMES(4 * x + below(4) < 12, x < 3);
    const Value i = below(100);
    const Value j = below(100);
    BECOMES(2 * i + 5 * j >= 1, i + j >= 1);
    BECOMES(~eq(f, e), ne(f, e));
    BECOMES(~ne(f, e), eq(f, e));
}

TEST_F(Rewriting, Casts) {
    const Value w = c.variable(Scalar::I32, "w");
    BECOMES(cast(Scalar::I32, w), w);
    BECOMES(cast(Scalar::I32, cast(Scalar::I64, w)), w);
    STAYS(cast(Scalar::I32, cast(Scalar::I8, w)));
    BECOMES(bitcast(Scalar::U32, bitcast(Scalar::F32, w)), bitcast(Scalar::U32, w));
    EXPECT_TRUE(rewritten(cast(Scalar::Bool, x)).is(ne(x, 0)));
    BECOMES(cast(Scalar::I32, cast(Scalar::F64, w)), w);
    STAYS(cast(Scalar::I32, cast(Scalar::F32, w)));
    STAYS(cast(Scalar::F64, cast(Scalar::F32, f)));

    const auto is_below = [&](Value whole) {
        const Value real = cast(Scalar::F64, whole);
        return select(eq(f, real), (f < 0x1p63) & (cast(Scalar::I64, f) < whole), f < real);
    };
    const Value small = c.variable(Scalar::I64, "small", {0, ir::max_extent});
    BECOMES(is_below(small), f < cast(Scalar::F64, small));
    STAYS(is_below(c.variable(Scalar::I64, "large")));

    const Value wide = cast(Scalar::F64, s);
    BECOMES(cast(Scalar::F32, wide), s);
    BECOMES(cast(Scalar::F32, wide * 0.75), s * 0.75);
    STAYS(cast(Scalar::F32, wide * 0.1));
    STAYS(cast(Scalar::F32, wide * wide + wide));
    BECOMES(wide < 0.5, s < 0.5);
    STAYS(wide < 0.1);
    BECOMES(cast(Scalar::F32, call(Function::Exp, std::array{wide})),
            call(Function::Exp, std::array{s}));
    STAYS(cast(Scalar::F32, call(Function::NextAfter, std::array{wide, c.real(Scalar::F64, 0)})));
}

TEST_F(Rewriting, DivisionAndRemainder) {
    const Value j = below(4);
    BECOMES(floordiv(j + 8, 4), number(2));
    BECOMES(mod(j + 8, 4), j);
    EXPECT_TRUE(rewritten(floordiv(x + 11, 4)).is(floordiv(x + 3, 4) + 2));
    BECOMES(floordiv(8 * x + y, 4), x * 2 + floordiv(y, 4));
    BECOMES(mod(8 * x + y, 4), mod(y, 4));
    const Value column = below(n);
    BECOMES(floordiv(x * n + column, n), x);
    BECOMES(mod(x * n + column, n), column);
    BECOMES(mod(column - n, n), column);

    const Value i = below(3);
    const Value bit = below(2);
    BECOMES(mod(9 * i + bit, 8), i + bit);
    BECOMES(floordiv(9 * i + bit, 8), i);
    BECOMES(mod(7 * bit + 2, 8), 2 - bit);
    EXPECT_TRUE(rewritten(floordiv(6 * x + 4 * y, 8)).is(floordiv(x * 3 + y * 2, 4)));
    EXPECT_TRUE(rewritten(mod(6 * x, 8)).is(mod(x * 3, 4) * 2));

    BECOMES(floordiv(floordiv(x, 4), 8), floordiv(x, 32));
    EXPECT_TRUE(rewritten(floordiv(floordiv(x, 4) + 1, 2)).is(floordiv(x + 4, 8)));
    EXPECT_TRUE(rewritten(floordiv(mod(x, 12), 4)).is(mod(floordiv(x, 4), 3)));
    BECOMES(mod(mod(x, 12) + y, 4), mod(x + y, 4));
    EXPECT_TRUE(stays(mod((below(9) + 4) * mod(below(99), 12), 8)));
    BECOMES(mod(mod(x, y), y), mod(x, y));
    BECOMES(floordiv(4 * x + j, 12), floordiv(x, 3));
    EXPECT_TRUE(rewritten(mod(4 * x + j, 12)).is(j + mod(x, 3) * 4));
    BECOMES(8 * floordiv(x, 8) + y + mod(x, 8), x + y);
    BECOMES(4 * mod(floordiv(x, 4), 3) + mod(x, 4), mod(x, 12));
}

TEST_F(Rewriting, GatesRiseAheadOfEverything) {
    EXPECT_TRUE(rewritten(gated(x, g) + 1).is(gated(x + 1, g)));
    EXPECT_TRUE(rewritten(gated(x, g) + gated(y, h)).is(gated(x + y, g & h)));
    EXPECT_TRUE(rewritten(gated(x, g) * 0).is(gated(number(0), g)));
    BECOMES(invalid + 1, invalid);
    EXPECT_TRUE(rewritten(select(g, invalid, x)).is(gated(x, ~g)));
    EXPECT_TRUE(rewritten(select(h, gated(x, g), y)).is(gated(select(h, x, y), ~h | g)));
    EXPECT_TRUE(rewritten(select(gated(h, g), x, y)).is(gated(select(h, x, y), g)));
}

TEST_F(Rewriting, ConditionsNarrowWhatStandsUnderThem) {
    const Value i = below(16);
    BECOMES(gated(mod(i, 4), i < 4), gated(i, i < 4));
    const Value between = (3 < x + y) & (x + y < 8);
    BECOMES(gated(floordiv(x + y, 4), between), gated(number(1), between));
    STAYS(gated(mod(i, 4), ne(i, 7)));

    const Value a = below(2);
    const Value b = below(2);
    BECOMES(gated((a < 1) & (b < 1), 1 <= a + b), gated(no, 1 <= a + b));
    STAYS(gated(a < 1, 1 <= a + b));
    const Value p = below(9);
    const Value q = below(9);
    const Value r = below(9);
    const Value some = 1 <= p + q + r;
    BECOMES(gated(minimum(maximum(maximum(p, q), r), 1), some), gated(number(1), some));

    BECOMES((i < 8) & (i < 4) & (i < 8), i < 4);
    BECOMES((mod(i, 4) < 2) & (i < 4), i < 2);
    STAYS((x < 3) & (y < 2));
    // Dropping the clause on j would widen the gate, so it is no rule for values.
    STAYS(gated(i, (i < 4) & (p < 2)));
}

TEST_F(Rewriting, FloatIdentitiesKeepEveryBit) {
    for (const Value same : {f + -0.0, f - 0.0, f * 1.0, -(-f), f / 1.0}) BECOMES(same, f);
    BECOMES(f * -1.0, -f);
    BECOMES(f + -e, f - e);
    BECOMES(f - -e, f + e);
    BECOMES(abs(abs(-f)), abs(f));
    EXPECT_TRUE(rewritten(f / 4.0).is(f * 0.25));
    for (const Value kept : {f + 0.0, 0.0 - f, -(f + 1.0), f * 0.0, f - f, f / f, ne(f, f),
                             ~(f < e), (f + 1.0) + 2.0, (f * 2.0) * 0.5, f / 3.0, f / 0x1p-1074,
                             maximum(1.0, f), maximum(f, 1.0), select(f <= e, e, f)}) {
        STAYS(kept);
    }
}

TEST_F(Rewriting, WrappingBlocksOrderAndDivision) {
    STAYS(v + 1 < 5);
    STAYS(floordiv(v * 2, 2));
    STAYS(mod(v * 3, 3));
    STAYS(v < v + 1);
    STAYS(floordiv(floordiv(v, 16), 16));
    BECOMES((v + 100) + 100, v - 56);
    STAYS(floordiv(x, x));
    STAYS(floordiv(floordiv(x, -2), 3));
    BECOMES(floordiv(number(-7), 2), number(-4));
    BECOMES(floordiv(number(7), -2), number(-4));
    STAYS(call(Function::FloorDivide, std::array{f, c.real(Scalar::F64, 0.1)}));
}

TEST_F(Rewriting, AFactFromAGateHoldsOnlyBeneathIt) {
    const Value i = below(16);
    const Value shared = mod(i, 4);
    BECOMES(select(i < 4, shared, 9) + shared, select(i < 4, i, 9) + shared);
}

TEST_F(Rewriting, ASumOfSquaresIsNeverNegative) {
    const Value u = c.variable(Scalar::F64, "u");
    const Value v = c.variable(Scalar::F64, "v");
    BECOMES(u * u + abs(v) / 3.0 + 1.0 < 0.0, c.boolean(false));
    BECOMES(maximum(u, 0.0) * sqrt(v) < 0.0, c.boolean(false));
    STAYS(u * v < 0.0);
    STAYS(u * u - v * v < 0.0);
    STAYS(1.0 / sqrt(v) < 0.0);      // for v = -0.0
    STAYS(maximum(u, v * v) < 0.0);  // for a NaN in v
}

TEST_F(Rewriting, ATestOfOneOfTwoFloatsIsDecided) {
    const Value chosen = c.variable(Scalar::Bool, "chosen");
    const Value level = select(chosen, c.real(Scalar::F64, 1.5), 0.0);
    BECOMES(eq(level, level), c.boolean(true));
    BECOMES(0.5 < unary(Op::Trunc, level), chosen);
    STAYS(level < c.variable(Scalar::F64, "u"));
}

TEST_F(Rewriting, AnOrderedDifferenceHasNoExcess) {
    const Value low = c.variable(Scalar::I64, "low", {0, INT64_MAX});
    const Value high = c.variable(Scalar::I64, "high");
    const Value zero = c.i64(0);
    STAYS(ir::excess(Op::SubExcess, high, zero, low, zero));
    facts.assume(low <= high);
    BECOMES(ir::excess(Op::SubExcess, high, zero, low, zero), zero);
    STAYS(ir::excess(Op::AddExcess, high, zero, low, zero));
    facts.assume(high <= INT64_MAX - low);
    BECOMES(ir::excess(Op::AddExcess, high, zero, low, zero), zero);
}

TEST_F(Rewriting, IntegerPowersSquareAndWrap) {
    const Value u = c.variable(Scalar::U8, "u");
    const auto value_at = [&](Value base, int64_t exponent, int64_t input) {
        ir::Substitution with;
        with.set(base, c.integer(base.type(), input));
        const Value expanded = rewritten(whole_power(base, exponent));
        EXPECT_FALSE(expanded.is(Op::Call));
        return with(expanded).as_integer();
    };
    EXPECT_EQ(value_at(u, 6, 3), 217);
    BECOMES(whole_power(x, 0), number(1));
    for (const int64_t exponent :
         std::array<int64_t, 8>{-5, -2, 1, 2, 7, 13, INT64_MAX, INT64_MIN}) {
        for (const Value base : {u, v}) {
            for (int64_t input = -128; input < 128; ++input) {
                EXPECT_EQ(value_at(base, exponent, input),
                          whole_power(c.integer(base.type(), input), exponent).as_integer());
            }
        }
    }
}

TEST_F(Rewriting, FloatPowersKeepTheirSpecialValues) {
    BECOMES(power(f, 0), c.real(Scalar::F64, 1));
    BECOMES(call(Function::Pow, std::array{c.real(Scalar::F64, 1), f}), c.real(Scalar::F64, 1));
    BECOMES(whole_power(f, 2), f * f);
    // These round more than once.
    const Value eight = call(Function::Pow, std::array{c.real(Scalar::F64, 8), f});
    for (const Value kept : {power(f, 1.5), power(f, 3), whole_power(f, -2), eight,
                             call(Function::Pow, std::array{f, e})})
        STAYS(kept);

    const auto agrees = [&](double exponent, double units) {
        for (const Value base : {f, s}) {
            const double epsilon = base.is(f) ? DBL_EPSILON : FLT_EPSILON;
            for (const double input :
                 {0.0, -0.0, 1.0, -1.0, -2.0, -4.0, 0x1.965feap0, 0x1p-40, -0x1p-149, 0x1p43,
                  -0x1p100, HUGE_VAL, -HUGE_VAL, std::nan("")}) {
                const double expected = ir::decode_float(
                    base.type().scalar,
                    ir::encode_float(base.type().scalar, std::pow(input, exponent)));
                const double found = at(power(base, exponent), input, base);
                const bool is_close =
                    std::isfinite(expected) &&
                    std::abs(found - expected) <= units * epsilon * std::abs(expected);
                EXPECT_TRUE(std::isnan(expected)
                                ? std::isnan(found)
                                : (found == expected || is_close) &&
                                      std::signbit(found) == std::signbit(expected))
                    << input << " ** " << exponent << " gave " << found;
            }
        }
    };
    for (const double exponent : {0.0, 1.0, 2.0, -1.0, 0.5}) agrees(exponent, 0);

    settings.math = target::MathMode::Fast;
    BECOMES(whole_power(f, 3), f * f * f);
    BECOMES(whole_power(f, -2), (1 / f) * (1 / f));
    BECOMES(eight, call(Function::Exp2, std::array{f * 3}));
    EXPECT_TRUE(rewritten(f / 3.0).is(f * (1 / 3.0)));
    EXPECT_FALSE(rewritten(power(f, 1.5)).is(Op::Call));
    for (const double exponent : {3.0, 4.0, -2.0, 1.5, -0.5, 2.5}) agrees(exponent, 2);
}

TEST_F(Rewriting, ACycleIsCutShortAndNamed) {
    using notation::operator+, notation::operator*, notation::operator~;
    Rules rules;
    rules.emplace_back("spread", Integers, (notation::x + notation::y) * notation::a,
                       notation::x * notation::a + notation::y * notation::a);
    rules.emplace_back("factor", Integers, notation::x * notation::a + notation::y * notation::a,
                       (notation::x + notation::y) * notation::a);
    Trace unseen;
    Rewriter cyclic(facts, settings, unseen, rules);
    cyclic((x + y) * 4);
    EXPECT_THAT(cyclic.cycle(), testing::ElementsAre("spread", "factor"));

    const Rules growing{Rule("grow", Integers, ~notation::x, ~(notation::x + 1))};
    Rewriter endless(facts, settings, unseen, growing);
    endless(~x);
    EXPECT_THAT(endless.cycle(), testing::Contains("grow"));
}

TEST_F(Rewriting, TheTraceNamesRulesAndStopsThem) {
    std::vector<std::string_view> names;
    trace.observer = [&](const Rewrite& rewrite) { names.push_back(rewrite.rule); };
    trace.limit = 1;
    EXPECT_TRUE(rewritten(~~x ^ (y & y)).is(x ^ (y & y)));
    EXPECT_THAT(names, testing::ElementsAre("not-not"));
}

// Times are printed, and work is asserted.
TEST(Scale, TenTimesTheNodesIsAtMostFifteenTimesTheWork) {
    struct Cost {
        double seconds;
        double work;
    };
    const auto cost_of = [](size_t nodes, int reach) {
        Dice dice(1);
        ir::Kernel kernel;
        ir::Values pool;
        for (int k = 0; k < 8; ++k)
            pool.push_back(kernel.context->variable(Scalar::I64, "x", {0, 1000}));
        kernel.body.arguments = pool;
        while (kernel.context->node_count() < nodes) {
            const auto recent = [&] {
                return pool[pool.size() - 1 -
                            dice.between(0, std::min<int64_t>(reach, std::ssize(pool) - 1))];
            };
            const Value a = recent();
            const Value b = recent();
            const int64_t k = dice.between(2, 9);
            switch (dice.between(0, 5)) {
            case 0: pool.push_back(a * k + b); break;
            case 1: pool.push_back(floordiv(a, k) - b); break;
            case 2: pool.push_back(mod(a + b, 8 * k)); break;
            case 3: pool.push_back(select(a < b + k, a + 1, minimum(b, k))); break;
            case 4: pool.push_back(select((a < k) & (k < b), b, a ^ k)); break;
            default: pool.push_back(a + dice.pick(kernel.body.arguments));
            }
        }
        kernel.body.yields = pool;
        Trace trace;
        const std::clock_t start = std::clock();
        simplify_traced(kernel, {}, trace);
        return Cost{static_cast<double>(std::clock() - start) / CLOCKS_PER_SEC,
                    static_cast<double>(trace.count() + kernel.context->node_count())};
    };
    const size_t unit = effort(1) > 1 ? 10000 : 500;
    for (const int reach : {4, 1000000}) {
        const Cost small = cost_of(unit, reach);
        const Cost large = cost_of(10 * unit, reach);
        std::cout << unit << " nodes: " << small.seconds << " s; " << 10 * unit
                  << " nodes: " << large.seconds << " s\n";
        EXPECT_LE(large.work, 15 * small.work);
    }
}

}  // namespace
}  // namespace lanefold::simplify
