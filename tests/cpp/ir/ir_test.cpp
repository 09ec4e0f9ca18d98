#include <gmock/gmock.h>

#include <bit>
#include <cmath>

#include "ir/builder.h"
#include "ir/evaluate.h"
#include "ir/interpreter.h"
#include "ir/placement.h"
#include "ir/text.h"
#include "ir/verify.h"
#include "ir/walk.h"

namespace lanefold::ir {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

Kernel kernel_of(const std::string& text) { return parse("lanefold ir 1\nkernel k" + text); }

uint64_t value_of(const std::string& expression) {
    return interpret(kernel_of("() { yield " + expression + " }"), {}).results.at(0);
}

std::string fault_in(const std::string& text) {
    try {
        kernel_of(text);
    } catch (const SyntaxError& error) {
        return error.what();
    }
    return "no error";
}

// Text with every construct. It must stay readable for ever.
constexpr const char* everything = R"(lanefold ir 2
kernel all(%p: ptr, %n: i64 within [0, 100] multiple 4, %f: f32) {
  %0: ptr = allocate mul(%n, 4) @zeroed
  %1 = array<f32>(%p, %n, 4)
  %sum: f32x4 = for %i: i64 in range(0, %n, 4) with (%acc: f32x4 = -0:f32x4) @no_overlap {
    %v: f32x4 = load %1[ramp<i64x4>(%i, 1)] when lt(%i, 8) else splat<f32x4>(%f)
    yield add(%acc, shuffle<3,2,1,4>(%v, %acc))
  }
  for %j: i64 in range(0, %n) @derived @lanes(8) @copies(2) @tail(masked) {
    store %1[%j] = exp(0x7fc00000:f32) when ne(%j, invalid<i64>)
  }
  %count: u8 = while with (%c: u8 = 250:u8) @plain {
    exit (%c) when eq(%c, 3:u8)
    yield add(%c, 1:u8)
  }
  try {
    check le(0, %n) else raised "KeyError" "got {0}\0a" (%n)
  } replay {
    check true else index "never" ()
  }
  %r: f32 = if lt(%f, 1.5:f32) {
    %2 = array<f32>(table"\00\00\80?", 1, 4)
    %t: f32 = load %2[0]
    yield %t
  } else {
    yield extract<2>(%sum)
  }
  yield %r, reduce<max>(%sum), %count, %0
}
)";

TEST(Text, PrintsWhatItParsed) { EXPECT_EQ(print(parse(everything)), everything); }

TEST(Text, TakesARareLoopOfVersion1AsPlain) {
    const std::string text = "(%c: bool) { if %c @rare { while @rare { exit when %c } } }";
    const Kernel kernel = kernel_of(text);
    const Statement& branch = kernel.body.statements[0];
    const Statement& loop = branch.blocks[0].statements[0];
    EXPECT_TRUE(branch.rare && !branch.plain);
    EXPECT_TRUE(loop.plain && !loop.rare);
    EXPECT_THAT([&] { parse("lanefold ir 2 kernel k" + text); },
                testing::ThrowsMessage<SyntaxError>(HasSubstr("only a branch can be rare")));
}

TEST(Text, MarksOnlyAWideningOfFloatsAsLoose) {
    EXPECT_THAT(print(kernel_of("(%x: f32) { yield cast<f64, loose>(%x) }")),
                HasSubstr("cast<f64, loose>(%x)"));
    EXPECT_THAT(fault_in("(%x: i32) { yield cast<f64, loose>(%x) }"), HasSubstr("cast"));
    EXPECT_THAT(fault_in("(%x: f32) { yield cast<f64, tight>(%x) }"), HasSubstr("'loose'"));
}

TEST(Text, KeepsPositions) {
    const std::string positioned = print(parse(everything), true);
    EXPECT_THAT(positioned, HasSubstr("@zeroed @at(\"\", 3, 3)"));
    EXPECT_EQ(print(parse(positioned), true), positioned);
}

TEST(Text, ReadsFilesAsWindowsSavesThem) {
    std::string saved = "\xef\xbb\xbf";
    for (const char c : std::string(everything))
        saved += c == '\n' ? "\t# note\r\n" : std::string(1, c);
    EXPECT_EQ(print(parse(saved)), everything);
}

TEST(Text, NamesTheCauseAndPlaceOfAFault) {
    EXPECT_EQ(fault_in("() {\n yield %x }"), "3:8: %x is not defined");
    EXPECT_EQ(fault_in("() { yield add(1, 1:i32) }"), "2:20: add cannot make i64 from (i64, i32)");
    EXPECT_THAT(fault_in("() { yield 300:u8 }"), HasSubstr("nor a literal of type u8"));
    EXPECT_THAT(fault_in("() { exit when true }"), HasSubstr("directly in a loop"));
    EXPECT_THAT(fault_in("() { %r: i64 = if true { yield 1 } }"),
                HasSubstr("must yield its results"));
    EXPECT_THAT(fault_in("() { for %i: i64 in range(0, 4, 0) {} }"), HasSubstr("step is 0"));
    EXPECT_THROW(parse("lanefold ir 3 kernel k() {}"), SyntaxError);
}

TEST(Text, RefusesEveryTruncationAndDeepNesting) {
    const std::string text = everything;
    for (size_t size = 0; size + 1 < text.size(); ++size)
        EXPECT_THROW(parse(text.substr(0, size)), SyntaxError);
    std::string blocks = "() {";
    std::string operands = "() { yield ";
    for (int depth = 0; depth < 100000; ++depth) {
        blocks += "try {";
        operands += "neg(";
    }
    EXPECT_THAT(fault_in(blocks), HasSubstr("nested more than"));
    EXPECT_THAT(fault_in(operands), HasSubstr("nested more than"));
}

TEST(Values, EqualExpressionsAreOneNode) {
    Context context;
    const Value x = context.variable(Scalar::F64, "x");
    EXPECT_TRUE((x * 2.0 + x).is(x * 2.0 + x));
    EXPECT_FALSE((x + 0.0).is(x + -0.0));
    EXPECT_FALSE((x + 0.0).is(x));
    EXPECT_TRUE(context.real(Scalar::F64, NAN).is(context.real(Scalar::F64, NAN)));
    EXPECT_EQ((context.integer(Scalar::I8, 100) + 100).as_integer(), -56);
}

TEST(Meaning, IntegerOperationsAreTotalAndFloored) {
    EXPECT_EQ(value_of("floordiv(-7, 2)"), -4);
    EXPECT_EQ(value_of("mod(7, -2)"), -1);
    EXPECT_EQ(value_of("floordiv(5, 0)"), 0);
    EXPECT_EQ(value_of("floordiv(-128:i8, -1:i8)"), -128);
    EXPECT_EQ(value_of("shl(1:u8, 8:u8)"), 0);
    EXPECT_EQ(value_of("shr(-5, -1)"), -1);
    EXPECT_EQ(value_of("mulhigh(-1:i16, 2:i16)"), -1);
    EXPECT_EQ(value_of("clz(1:u16)"), 15);
    EXPECT_EQ(value_of("pow_int(3:u8, 6)"), 217);
}

TEST(Meaning, MinAndMaxKeepTheFirstOperandWhenUnordered) {
    EXPECT_EQ(std::bit_cast<double>(value_of("max(1:f64, nan:f64)")), 1);
    EXPECT_TRUE(std::isnan(std::bit_cast<double>(value_of("max(nan:f64, 1:f64)"))));
    EXPECT_TRUE(std::signbit(std::bit_cast<double>(value_of("min(-0:f64, 0:f64)"))));
}

TEST(Meaning, TripCountsDoNotOverflow) {
    Context c;
    EXPECT_EQ(trip_count(c.i64(5), c.i64(0), c.i64(-2)).as_integer(), 3);
    EXPECT_EQ(trip_count(c.i64(5), c.i64(5), c.i64(3)).as_integer(), 0);
    EXPECT_EQ(trip_count(c.i64(INT64_MAX), c.i64(INT64_MIN), c.i64(INT64_MIN)).as_integer(), 2);
}

TEST(Interpreter, UpdatesAccumulatorsTogether) {
    const Kernel kernel = kernel_of(R"(() {
        %x: i64, %y: i64 = for %i: i64 in range(0, 3) with (%a: i64 = 0, %b: i64 = 1) {
            yield %b, add(%a, %b)
        }
        yield %x, %y })");
    EXPECT_THAT(interpret(kernel, {}).results, ElementsAre(2, 3));
}

TEST(Interpreter, ReplaysToFindTheFirstError) {
    const Kernel kernel = kernel_of(R"((%n: i64) {
        try { check false else index "late" } replay { check lt(%n, 0) else value "{{{0}}}" (%n) } })");
    EXPECT_EQ(interpret(kernel, std::vector<uint64_t>{7}).failure->message, "{7}");
    EXPECT_EQ(interpret(kernel, std::vector<uint64_t>{~uint64_t{0}}).failure->message, "late");
}

TEST(Interpreter, AnInvalidSubscriptTurnsAnAccessOff) {
    const Kernel kernel = kernel_of(R"(() {
        %p: ptr = allocate 8 @zeroed
        %a = array<i64>(%p, 1, 8)
        store %a[invalid<i64>] = 5
        %x: i64 = load %a[0]
        %y: i64 = load %a[add(invalid<i64>, 9)] else 4
        yield %x, %y })");
    EXPECT_THAT(interpret(kernel, {}).results, ElementsAre(0, 4));
}

TEST(Interpreter, CatchesAnUncheckedSubscript) {
    const Kernel kernel =
        kernel_of("() { %p: ptr = allocate 8  store array<i64>(%p, 1, 8)[1] = 5 }");
    EXPECT_THROW(interpret(kernel, {}), std::logic_error);
}

TEST(Placement, HoistsOutOfLoopsButNotOutOfRareBranches) {
    const Kernel kernel = kernel_of(R"((%x: i64) {
        for %i: i64 in range(0, 9) {
            check lt(%i, mul(%x, %x)) else index ""
            if eq(%i, 3) @rare { check lt(neg(%x), %i) else index "" }
        } })");
    const Placement placement(kernel.body);
    ASSERT_EQ(placement.before(kernel.body, 0).size(), 1);
    EXPECT_EQ(print(placement.before(kernel.body, 0)[0]), "mul(%x, %x)");
    EXPECT_EQ(placement.before(kernel.body.statements[0].body().statements[1].blocks[0], 0).size(),
              2);
}

TEST(Verifier, CatchesAVariableOutsideItsScope) {
    Kernel kernel;
    Builder build(kernel);
    Value escaped;
    build.loop(kernel.context->i64(0), kernel.context->i64(4), {}, [&](Value index, const Values&) {
        escaped = index;
        return Values{};
    });
    kernel.body.yields = {escaped + 1};
    EXPECT_THROW(verify(kernel), MalformedKernel);
}

TEST(Walk, HandlesVeryDeepExpressions) {
    Kernel kernel;
    const Value x = kernel.context->variable(Scalar::I64, "x");
    Value sum = x;
    for (int k = 0; k < 100000; ++k) sum = sum + x;
    kernel.body = {{x}, {}, {sum}};
    Substitution renaming;
    kernel.body = clone(kernel.body, renaming);
    EXPECT_THAT(interpret(parse(print(kernel)), std::vector<uint64_t>{2}).results,
                ElementsAre(200002));
}

}  // namespace
}  // namespace lanefold::ir
