#include <gtest/gtest.h>

#include <random>

#include "analysis/facts.h"
#include "ir/builder.h"
#include "ir/text.h"
#include "ir/walk.h"

namespace lanefold::analysis {
namespace {

using ir::Op;
using ir::Scalar;
using ir::Value;

struct KnowingFloats : testing::Test {
    ir::Context c;
    Facts facts;
    Value x = c.variable(Scalar::F32, "x");
    Value n = c.variable(Scalar::I64, "n", {0, int64_t{1} << 48});
    Value whole = cast(Scalar::I64, x);
};

TEST_F(KnowingFloats, ATestThatHoldsBoundsTheInteger) {
    facts.assume((0 <= x) & (x < cast(Scalar::F32, n)));
    EXPECT_TRUE(facts.proves(eq(x, x) & (0 <= whole) & (whole < n)));
    EXPECT_FALSE(facts.decide(whole + 1 < n));
}

TEST_F(KnowingFloats, ATestThatFailsLeavesANaN) {
    facts.assume((x < 0) | (9 <= x), false);
    EXPECT_EQ(facts.decide(x < -1), false);
    EXPECT_FALSE(facts.decide(-1 < x));
    EXPECT_FALSE(facts.decide(whole < 9));
    facts.assume(eq(x, x));
    EXPECT_TRUE(facts.proves((0 <= whole) & (whole < 9)));
}

TEST_F(KnowingFloats, AnIntegerMayRoundUp) {
    facts.assume((0 <= x) & (x <= cast(Scalar::F32, n)));
    EXPECT_FALSE(facts.decide(whole <= n));
}

TEST_F(KnowingFloats, ArithmeticLeavesAMargin) {
    facts.assume((0 <= x) & (x <= 255));
    EXPECT_TRUE(facts.proves(cast(Scalar::I64, x * 0.5 + 3.5) < 132));
    EXPECT_TRUE(facts.proves(0 <= x / 7));
    EXPECT_FALSE(facts.decide(x * 3 <= 765));
    EXPECT_FALSE(facts.decide(eq(x / x, x / x)));
}

class RandomFloats {
public:
    explicit RandomFloats(int seed) : random_(seed) {
        for (const Value x : reals_) inputs_.set(x, literal(x.type().scalar));
        inputs_.set(count, c_.i64(one_of<int64_t>({0, 1, 2, 3, 255, 16777217, 16777219})));
    }

    Value real(Scalar type, int depth = 2) {
        const auto operand = [&] { return real(type, depth - 1); };
        switch (random_() % (depth > 0 ? 11 : 4)) {
        case 0: return literal(type);
        case 1: return cast(type, count - one_of({0, 1}));
        case 2:
        case 3: return reals_[type == Scalar::F32 ? 0 : 1];
        case 4:
            return unary(
                one_of({Op::Neg, Op::Abs, Op::Floor, Op::Ceil, Op::Trunc, Op::Rint, Op::Sqrt}),
                operand());
        case 5: return cast(type, real(type == Scalar::F32 ? Scalar::F64 : Scalar::F32, depth - 1));
        case 6: return select(comparison(depth - 1), operand(), operand());
        case 7:
        case 8: return binary(one_of({Op::Add, Op::Sub, Op::Mul, Op::Div}), operand(), operand());
        default: return binary(one_of({Op::Min, Op::Max}), operand(), operand());
        }
    }

    Value comparison(int depth) {
        const Scalar type = any_type();
        return binary(one_of({Op::Lt, Op::Lt, Op::Le, Op::Le, Op::Eq, Op::Ne}), real(type, depth),
                      real(type, depth));
    }

    Scalar any_type() { return one_of({Scalar::F32, Scalar::F64}); }
    // With literals for its variables, an expression folds to its value.
    Value value_of(Value expression) { return inputs_(expression); }

private:
    template <class T>
    T one_of(std::initializer_list<T> options) {
        return options.begin()[random_() % options.size()];
    }

    Value literal(Scalar type) {
        return c_.real(type, one_of<double>({0.0, -0.0, 0.5, -0.5, 1, -1, 2.5, 255, 1e-45, 0x1p24,
                                             16777220, 0x1p63, 1e300, INFINITY, -INFINITY, NAN}));
    }

    std::minstd_rand random_;
    ir::Context c_;
    ir::Substitution inputs_;
    Value reals_[2] = {c_.variable(Scalar::F32, "x"), c_.variable(Scalar::F64, "y")};

public:
    Value count = c_.variable(Scalar::I64, "n", {0, 1 << 30});
};

TEST(RandomFloatFacts, AgreeWithTheValues) {
    int decided = 0;
    int related = 0;
    for (int seed = 1; seed <= 4000; ++seed) {
        SCOPED_TRACE(seed);
        RandomFloats make(seed);
        Facts facts;
        for (int k = 0; k < seed % 12; ++k) {
            const Value test = make.comparison(k % 3 / 2);
            facts.assume(test, make.value_of(test).is_true());
        }
        for (int k = 0; k < 8; ++k) {
            const Value real = make.real(make.any_type(), k % 3);
            const double actual = *make.value_of(real).as_float();
            const FloatRange range = facts.float_range(real);
            ASSERT_TRUE(std::isnan(actual) ? range.may_be_nan
                                           : range.min <= actual && actual <= range.max)
                << ir::print(real);

            const Value whole = cast(Scalar::I64, real);
            if (!(std::abs(actual) < 0x1p63)) {
                ASSERT_TRUE(whole.is(Op::Literal) || !facts.proves(-9 < whole)) << ir::print(real);
                continue;
            }
            for (const Value claim :
                 {make.comparison(1), 0 <= whole, whole < make.count, whole <= make.count}) {
                const std::optional<bool> answer = facts.decide(claim);
                if (!answer || claim.is(Op::Literal)) continue;
                ASSERT_EQ(*answer, make.value_of(claim).is_true()) << ir::print(claim);
                ++decided;
                related += *answer && claim[1].is(make.count);
            }
        }
    }
    EXPECT_GT(decided, 5000);
    EXPECT_GT(related, 500);
}

}  // namespace
}  // namespace lanefold::analysis
