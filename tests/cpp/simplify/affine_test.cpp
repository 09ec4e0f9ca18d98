// The affine layer, through IR text and through the public builder.
#include "lanefold/affine.h"

#include <fmt/core.h>
#include <gmock/gmock.h>

#include <numeric>

#include "ir/interpreter.h"
#include "ir/text.h"
#include "ir/verify.h"
#include "simplify/passes.h"
#include "simplify/support.h"

namespace lanefold {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::Not;
using testing::ThrowsMessage;

ir::Kernel kernel_of(const std::string& text) {
    return ir::parse("lanefold ir 1\nkernel k" + text);
}

// The results, which must be the same after each lowering.
std::vector<int64_t> results_of(const std::string& body) {
    ir::Kernel kernel = kernel_of("() {" + body + "}");
    const std::vector<uint64_t> results = ir::interpret(kernel, {}).results;
    for (const auto pass : {simplify::lower_for, simplify::lower_index, simplify::simplify}) {
        pass(kernel, {});
        ir::verify(kernel);
        EXPECT_EQ(ir::interpret(kernel, {}).results, results) << ir::print(kernel);
    }
    return {results.begin(), results.end()};
}

std::string fault_in(const std::string& body) {
    try {
        kernel_of(
            "(%n: i64) { for %i: index in range(0:index, 4:index) { for %j: index in "
            "range(0:index, %i) {\n" +
            body + "} } }");
    } catch (const ir::SyntaxError& fault) {
        return fault.what();
    }
    return "";
}

TEST(AffineText, LoopsCarryAccumulators) {
    EXPECT_THAT(results_of("%s: i64 = for %i: i64 in range(0, 10, 3) with (%t: i64 = 0) { yield "
                           "add(%t, %i) } yield %s"),
                ElementsAre(18));
    EXPECT_THAT(
        results_of("%s: i64 = for %i: i64 in range(5, 5) with (%t: i64 = 7) { yield 0 } yield %s"),
        ElementsAre(7));
    EXPECT_THAT(
        results_of(
            R"(%p: i64, %q: i64 = for %i: i64 in range(0, 3) with (%a: i64 = 0, %b: i64 = 1) {
                                yield %b, add(%a, %b) } yield %p, %q)"),
        ElementsAre(2, 3));
    EXPECT_THAT(
        results_of(
            R"(%s: index = for %i: index in range(5:index, 0:index, -2:index) with (%t: index = 0:index) {
                                yield affine.add(affine.mul(%t, 10), %i) } yield %s)"),
        ElementsAre(531));
    EXPECT_THAT(
        results_of(R"(%s: i8 = for %i: i8 in range(-100:i8, 127:i8, 100:i8) with (%t: i8 = 0:i8) {
                                yield add(%t, 1:i8) } yield %s)"),
        ElementsAre(3));
}

TEST(AffineText, TheVectorMarkSurvivesLowering) {
    ir::Kernel kernel =
        simplify::kernel_with("for %i: i64 in range(0, %n) @lanes(8) { store %A[%i] = %f }");
    simplify::lower_for(kernel, {});
    simplify::simplify(kernel, {});
    EXPECT_THAT(ir::print(kernel),
                testing::AllOf(Not(HasSubstr("for ")),
                               testing::ContainsRegex("exit [^\n]* @lanes\\(8\\)")));
}

TEST(AffineText, IndexAlgebra) {
    EXPECT_THAT(results_of(R"(%x = affine.neg(affine.lit(7))
                              yield affine.floordiv(%x, 2), affine.ceildiv(%x, 2), affine.rem(%x, 2),
                                    affine.sub(affine.semimul(%x, 3), %x), affine.floordiv(%x, 3))"),
                ElementsAre(-4, -3, 1, -14, -3));
    EXPECT_THAT(results_of(R"(%r, %c = affine.map(2:index mod 4, 3:index mod 4) by (%i, %j)
                                         to (%j mod 4, affine.add(%i, affine.lit(1)) mod 4)
                              %w = affine.map(2:index mod 4) by (%i) to (affine.mul(%i, 5) mod 3)
                              %u, %v = affine.map(2:index mod 4, 3:index mod 5) by id
                              yield %r, %c, %w, %u, %v)"),
                ElementsAre(3, 3, 1, 2, 3));
    EXPECT_THAT(results_of(R"(%a, %b, %c = affine.delinearize(45:index) in (4, 5, 6)
                              yield affine.linearize(1:index, 2:index, 3:index) in (4, 5, 6), %a, %b, %c)"),
                ElementsAre(45, 1, 2, 3));
}

TEST(AffineText, LoweringLeavesMachineArithmetic) {
    ir::Kernel kernel = kernel_of(
        "(%x: index) { yield affine.floordiv(%x, 8), affine.rem(%x, 8), affine.ceildiv(%x, 4) }");
    EXPECT_THAT(ir::print(kernel), HasSubstr("affine.floordiv(affine.add(%x, 3:index), 4)"));
    simplify::lower_index(kernel, {});
    EXPECT_THAT(ir::print(kernel),
                HasSubstr("(%x: i64) {\n  yield shr(%x, 3), and(%x, 7), shr(add(%x, 3), 2)\n"));
}

TEST(AffineText, RoundTripsFoldToTheIdentity) {
    for (const auto& [p, q, r] : {std::array{"4", "5", "6"}, std::array{"%p", "%q", "%r"}}) {
        ir::Kernel kernel = kernel_of(fmt::format(R"((%p: {3}, %q: {3}, %r: {3}) {{
            for %i: index in range(0:index, affine.lit({0})) {{
              for %j: index in range(0:index, affine.lit({1})) {{
                for %k: index in range(0:index, affine.lit({2})) {{
                  %number = affine.linearize(%i, %j, %k) in ({0}, {1}, {2})
                  %a, %b, %c = affine.delinearize(%number) in ({0}, {1}, {2})
                  check and(and(eq(%a, %i), eq(%b, %j)), eq(%c, %k)) else assertion "differs" ()
            }} }} }}
            %size = mul(mul(affine.lit({0}), affine.lit({1})), affine.lit({2}))
            for %flat: index in range(0:index, %size) {{
              %a, %b, %c = affine.delinearize(%flat) in ({0}, {1}, {2})
              %number = affine.linearize(%a, %b, %c) in ({0}, {1}, {2})
              check eq(%number, %flat) else assertion "differs" ()
            }} }})",
                                                  p, q, r, "i64 within [0, 100000]"));
        simplify::simplify_counted(kernel);
        EXPECT_TRUE(kernel.body.statements.empty()) << ir::print(kernel);
    }
}

TEST(AffineText, WhatIsNotAffineIsRefused) {
    EXPECT_EQ(fault_in("%x = affine.mul(%i, add(2, 2))  %y = affine.semimul(%i, %n)"), "");
    EXPECT_EQ(fault_in("%x = affine.mul(%i, %n)"),
              "3:6: mul takes a constant, and %n is only known at run time; use semimul");
    for (const char* product :
         {"%x = affine.mul(%i, %j)", "%x = affine.semimul(%i, cast<i64>(%j))"}) {
        EXPECT_THAT(fault_in(product), HasSubstr("the same for all indices, and %j is not"));
    }
    EXPECT_THAT(fault_in("%x = affine.map(%i mod 4) by (%a) to (affine.add(%a, %j) mod 4)"),
                HasSubstr("captures %j"));
    EXPECT_THAT(fault_in("%x = affine.map(%i mod 4) by (%a) to (%a mod 4)  %y = %a"),
                HasSubstr("%a is not defined"));
    EXPECT_THAT(fault_in("%x = affine.rem(%i, 0)"), HasSubstr("divides by 0"));
    EXPECT_THAT(fault_in("%x = affine.lit(-1)"), HasSubstr("-1 is negative"));
    EXPECT_THAT(fault_in("%x = affine.add(%i, %n)"),
                HasSubstr("takes an index, and %n has type i64"));
    EXPECT_THAT(fault_in("%x = affine.linearize(%i, %j) in (4)"),
                HasSubstr("different numbers of indices and extents"));
    EXPECT_THAT(fault_in("%x = affine.delinearize(%i) in (4, 4)"),
                HasSubstr("gives 2 indices here, not 1"));
    EXPECT_THAT(fault_in("%x = affine.pow(%i, 2)"), HasSubstr("'pow' is not an affine operation"));
}

TEST(AffineBuilder, TransposesAndSums) {
    using namespace affine;
    Builder b("transpose");
    const Value rows = b.natural("rows");
    const Value columns = b.natural("columns");
    const Array in = b.array("in", Type::F32, {rows, columns});
    const Array out = b.array("out", Type::F32, {columns, rows});
    const Index size = b.semimul(b.lit(rows), columns);
    const Values total = b.loop(
        b.lit(0), size, b.lit(1), {b.real(Type::F32, 0)}, [&](Index flat, const Values& sum) {
            const Indices at = b.delinearize(flat, {rows, columns});
            const Value element = b.load(in, b.map(id, at, {rows, columns}, {rows, columns}));
            const auto swapped = [](const Indices& i) { return Indices{i[1], i[0]}; };
            b.store(out, b.map(swapped, at, {rows, columns}, {columns, rows}), element);
            return Values{sum[0] + element};
        });
    const Function transpose = b.compile(total);

    std::vector<float> source(6);
    std::vector<float> target(6);
    std::iota(source.begin(), source.end(), 1.0F);
    EXPECT_THAT(transpose({2, 3, source.data(), target.data()}), ElementsAre(Argument(21.0)));
    EXPECT_THAT(target, ElementsAre(1, 4, 2, 5, 3, 6));
    EXPECT_THAT(b.text(total, {"lower-for", "lower-index"}),
                testing::AllOf(HasSubstr("while"), Not(HasSubstr(":index"))));
    EXPECT_THAT([&] { transpose({2, 3}); },
                ThrowsMessage<Error>(HasSubstr("takes 4 arguments, not 2")));
    EXPECT_THAT([&] { transpose({-1, 3, source.data(), target.data()}); },
                ThrowsMessage<Error>(HasSubstr("out of range for rows")));
    EXPECT_THAT([&] { transpose({2, 3, 1.5, target.data()}); },
                ThrowsMessage<Error>(HasSubstr("in takes an address")));
}

TEST(AffineBuilder, AMarkedLoopRunsInLanesAndChecksItsSubscripts) {
    using namespace affine;
    Builder b("ramp");
    const Value n = b.natural("n");
    const Value count = b.natural("count");
    const Array out = b.array("out", Type::I32, {n});
    const Values sum = b.loop(
        b.lit(0), b.lit(count), b.lit(1), {b.integer(Type::I32, 0)},
        [&](Index i, const Values& carried) {
            const Value third =
                b.convert(Type::I32, b.ceildiv(-i, 3) + b.rem(i, 2) - b.floordiv(b.mul(i, 2), 5));
            b.store(out, {i}, third);
            return Values{carried[0] + third};
        },
        8);
    EXPECT_THAT(b.text(sum), HasSubstr("@lanes(8)"));
    const Function ramp = b.compile(sum);
    std::vector<int32_t> found(37);
    std::vector<int32_t> expected(37);
    for (int i = 0; i < 37; ++i) expected[i] = -(i / 3) + i % 2 - 2 * i / 5;
    EXPECT_THAT(
        ramp({37, 37, found.data()}),
        ElementsAre(Argument(std::accumulate(expected.begin(), expected.end(), int64_t{0}))));
    EXPECT_EQ(found, expected);
    EXPECT_THAT([&] { ramp({37, 38, found.data()}); },
                ThrowsMessage<Error>(HasSubstr("index 37 is out of bounds for axis 0 of out")));
}

TEST(AffineBuilder, MistakesAreNamed) {
    using namespace affine;
    Builder b("k");
    Builder other("other");
    const Value n = b.natural("n");
    const Value x = b.scalar("x", Type::F64);
    const auto refuses = [](const auto& action, const char* text) {
        EXPECT_THAT(action, ThrowsMessage<Error>(HasSubstr(text)));
    };
    refuses([&] { b.mul(b.lit(1), n); }, "mul takes a constant");
    refuses([&] { return n + x; }, "add cannot make");
    refuses([&] { return n + other.natural("m"); }, "another builder");
    refuses([&] { return Value() + n; }, "no builder");
    refuses([&] { b.natural("two words"); }, "is not a name");
    refuses([&] { b.text({}, {"nothing"}); }, "there is no pass");
    refuses([&] { b.store(b.array("a", Type::F32, {4}), {b.lit(0)}, x); }, "a holds f32, not f64");
    refuses(
        [&] {
            b.loop(b.lit(0), b.lit(n), b.lit(1), {}, [&](Index i, const Values&) {
                b.semimul(i, b.convert(Type::I64, i));
                return Values{};
            });
        },
        "the same for all indices");
    Value escaped;
    b.loop(b.lit(0), b.lit(n), b.lit(1), {}, [&](Index i, const Values&) {
        escaped = b.convert(Type::I64, i);
        return Values{};
    });
    EXPECT_THROW(b.text({escaped}), Error);
    EXPECT_THAT(b.text({n}), HasSubstr("yield %n"));
}

}  // namespace
}  // namespace lanefold
