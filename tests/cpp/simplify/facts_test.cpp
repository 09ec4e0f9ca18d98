#include "analysis/facts.h"

#include <gtest/gtest.h>

#include "ir/builder.h"
#include "ir/text.h"

namespace lanefold::analysis {
namespace {

using ir::Scalar;
using ir::Value;

struct Knowing : testing::Test {
    Value below(int64_t end, const char* name = "i") {
        return c.variable(Scalar::I64, name, {0, end - 1});
    }
    Value loop(Value begin, Value end, int64_t step = 1) {
        const Value index = c.variable(Scalar::I64, "i");
        facts.assume_in_range(index, begin, end, c.i64(step));
        return index;
    }
    std::pair<int64_t, int64_t> range(Value value) {
        const Interval found = facts.interval(value);
        return {found.min, found.max};
    }
    using Ends = std::pair<int64_t, int64_t>;

    ir::Context c;
    Facts facts;
    Value zero = c.i64(0);
    Value x = c.variable(Scalar::I64, "x");
    Value y = c.variable(Scalar::I64, "y");
    Value n = below(1 << 30, "n");
    Value m = below(1 << 30, "m");
};

TEST_F(Knowing, PolynomialsHaveOneForm) {
    const Polynomial p = Polynomial::of((x + 1) * (m + 2) + y - 2);
    EXPECT_EQ(p, Polynomial::of(y + m * x + (x << 1) + m));
    EXPECT_EQ(p.coefficient_of(x), Polynomial::of(m + 2));
    EXPECT_EQ(p.without(x), Polynomial::of(y + m));
    EXPECT_EQ(Polynomial::of(p.to_value(c)), p);
    EXPECT_EQ(ir::print(Polynomial::of(5 - x * 2 - 9 + y).to_value(c)),
              "sub(sub(%y, mul(%x, 2)), 4)");
    const Division division = p.divide(Polynomial::of(m + 2));
    EXPECT_EQ(division.quotient, Polynomial::of(x + 1));
    EXPECT_EQ(division.remainder, Polynomial::of(y - 2));
}

TEST_F(Knowing, WhatOutgrowsAPolynomialIsAnAtom) {
    Value doubled = x;
    for (int k = 0; k < 100; ++k) doubled = doubled + doubled;
    EXPECT_TRUE(Polynomial::of(doubled).as_atom().is(doubled));
    EXPECT_FALSE((Polynomial::atom(x) * INT64_MAX * 2).is_valid());
}

TEST_F(Knowing, IntervalsFollowEachOperation) {
    const Value i = below(4);
    const Value j = below(8);
    EXPECT_EQ(range(i * 8 + j), Ends(0, 31));
    EXPECT_EQ(range(i - j), Ends(-7, 3));
    EXPECT_EQ(range(mod(x, 5)), Ends(0, 4));
    EXPECT_EQ(range(x & 12), Ends(0, 12));
    EXPECT_EQ(range(floordiv(i - j, 2)), Ends(-4, 1));
    EXPECT_EQ(range(j << i), Ends(0, 56));
    EXPECT_EQ(range((i - j) * (i - j)), Ends(0, 49));
    EXPECT_EQ(range(minimum(maximum(x, 0), 255)), Ends(0, 255));
    EXPECT_EQ(range(select(x < y, i, j + 4)), Ends(0, 11));
    EXPECT_EQ(range(cast(Scalar::I64, x < y)), Ends(0, 1));
}

TEST_F(Knowing, ASumThatMayWrapHasItsWholeType) {
    const Value v = c.variable(Scalar::I8, "v");
    EXPECT_EQ(range(v + 1), Ends(-128, 127));
    EXPECT_FALSE(facts.decide(v < v + 1));
    EXPECT_FALSE(facts.is_exact(x + 1));
    facts.assume(x < y);
    EXPECT_TRUE(facts.is_exact(x + 1));
    EXPECT_TRUE(facts.proves(x + 1 <= y));
}

TEST_F(Knowing, BoundsAreSymbolic) {
    const Value i = loop(zero, n);
    const Value j = loop(zero, m);
    const Value k = loop(i + 1, n);
    const Value half = loop(zero, floordiv(n, 2));
    const Value flat = loop(zero, n * m);
    const Value tile = loop(zero, n, 8);
    const Value inner = loop(tile, minimum(tile + 8, n));
    for (const Value claim :
         {i * m + j < n * m, 0 <= n - 1 - i, 0 < k, i < n - 1, 2 * half + 1 < n,
          floordiv(flat, m) < n, mod(flat, m) < m, inner < n, inner - tile < 8, 1 <= m,
          select(i + 1 < n, i + 1, 0) < n, select(eq(j, m - 1), 0, j + 1) < m,
          0 <= minimum(maximum(x, 0), n - 1), ne(2 * i, 2 * j + 1)}) {
        EXPECT_TRUE(facts.proves(claim)) << ir::print(claim);
        EXPECT_EQ(facts.decide(~claim), false) << ir::print(claim);
    }
    for (const Value open : {i < m, j + 1 < m, i * m + j + 1 < n * m - m, 2 * half + 2 < n}) {
        EXPECT_FALSE(facts.decide(open)) << ir::print(open);
    }
    EXPECT_EQ(facts.multiple_of(tile * 3 + 48), 24);
}

TEST_F(Knowing, AFactEndsWithItsScope) {
    const Value sum = n + m;
    {
        const Facts::Scope scope(facts);
        facts.assume((3 < sum) & (sum < 8));
        EXPECT_EQ(range(sum), Ends(4, 7));
        EXPECT_EQ(range(n), Ends(0, 7));
    }
    EXPECT_EQ(range(sum), Ends(0, (int64_t{1} << 31) - 2));
}

TEST_F(Knowing, AccumulatorsMoveNoFurtherThanTheirSteps) {
    ir::Block block;
    ir::Builder b(c, block);
    Value kept;
    const ir::Values results = b.loop(zero, n, {zero, c.i64(1)}, [&](Value i, const ir::Values& a) {
        kept = a[0];
        return ir::Values{select(x < i, a[0] + 1, a[0]), a[1] * 2};
    });
    {
        const Facts::Scope scope(facts);
        facts.enter(b.last());
        EXPECT_TRUE(facts.proves((0 <= kept) & (kept < n)));
    }
    facts.pass(b.last());
    EXPECT_EQ(range(results[0]), Ends(0, (1 << 30) - 1));
    EXPECT_EQ(range(results[1]), Ends(INT64_MIN, INT64_MAX));
}

TEST_F(Knowing, DepthCostsNoStack) {
    Value deep = n;
    for (int k = 0; k < 200000; ++k) deep = maximum(deep, k % 7);
    EXPECT_EQ(range(deep), Ends(6, (1 << 30) - 1));
}

}  // namespace
}  // namespace lanefold::analysis
