// The rules on statements, and the traps where they must not fire.
#include <gmock/gmock.h>

#include "ir/text.h"
#include "simplify/support.h"

namespace lanefold::simplify {
namespace {

using testing::HasSubstr;
using testing::Not;

struct Statements : testing::Test {
    std::string simplified(const std::string& body) const {
        ir::Kernel kernel = kernel_with(body);
        simplify_counted(kernel, settings);
        return body_of(kernel);
    }
    static std::string as_written(const std::string& body) { return body_of(kernel_with(body)); }

    target::Settings settings;
};

#define BODY_BECOMES(before, after) EXPECT_EQ(simplified(before), as_written(after))
#define BODY_STAYS(body) BODY_BECOMES(body, body)

TEST_F(Statements, MemoryConsumesGates) {
    BODY_BECOMES("%x: f32 = load %A[invalid<i64>] else %f  yield %x", "yield %f");
    BODY_BECOMES("%x: f32 = load %A[invalid<i64>]  yield %x", "yield 0:f32");
    BODY_BECOMES("store %A[invalid<i64>] = %f", "");
    BODY_BECOMES("store %A[%k] = invalid<f32>", "");
    BODY_BECOMES("store %A[%k] = select(%g, %f, invalid<f32>)", "store %A[%k] = %f when %g");
    BODY_BECOMES("store %A[add(select(%g, %k, invalid<i64>), 1)] = %f",
                 "store %A[add(%k, 1)] = %f when %g");
}

TEST_F(Statements, SubscriptsAreSimplifiedUnderTheirGate) {
    BODY_BECOMES("store %A[mod(%m, 4)] = %f when lt(%m, 4)", "store %A[%m] = %f when lt(%m, 4)");
    // This load runs whatever the later gate says.
    BODY_STAYS(R"(%x: i32 = load %C[mod(%m, 4)]
             store %A[cast<i64>(%x)] = %f when lt(%m, 4))");
    // The index and the bound stay what they are under a condition on the bound.
    BODY_STAYS("for %i: i64 in range(0, %n) { store %A[%i] = %f when lt(%n, 3) }");
}

TEST_F(Statements, StoresOfWhatIsThereGo) {
    BODY_BECOMES("%x: f32 = load %A[%k]  store %A[%k] = %x", "");
    BODY_BECOMES("store %A[%k] = 1:f32  store %A[%k] = %f", "store %A[%k] = %f");
    BODY_BECOMES("store %A[%k] = %f  %x: f32 = load %A[%k]  yield %x",
                 "store %A[%k] = %f  yield %f");
    BODY_BECOMES(
        "%x: f32 = load %A[%k]  store %A[add(%k, 1)] = %f  %y: f32 = load %A[%k]  yield %x, %y",
        "%x: f32 = load %A[%k]  store %A[add(%k, 1)] = %f  yield %x, %x");
}

TEST_F(Statements, AStoreThatMayAliasChangesTheState) {
    BODY_STAYS("%t: f32 = load %A[%k]  store %B[%m] = 5:f32  store %A[%k] = %t");
    BODY_STAYS("%x: f32 = load %A[%k]  store %A[%m] = %f  %y: f32 = load %A[%k]  yield %x, %y");
    BODY_STAYS("store %A[%k] = 1:f32  %x: f32 = load %B[%m]  store %A[%k] = %x");
    BODY_STAYS(R"(%x: f32 = load %A[0]
             for %i: i64 in range(0, %n) { %y: f32 = load %A[0]  store %B[%i] = add(%x, %y) })");
    // With a stride of 0, all the elements are one.
    BODY_STAYS(R"(%S = array<f32>(%a, %n, %k)
             %x: f32 = load %S[0]  store %S[1] = %f  %y: f32 = load %S[0]  yield %x, %y)");
    // The loop's promise says nothing of an array that it does not touch.
    BODY_STAYS(R"(%x: f32 = load %A[0]
             for %i: i64 in range(0, %n) @no_overlap { store %B[%i] = %f }
             %y: f32 = load %A[0]  yield %x, %y)");
    BODY_BECOMES(R"(for %i: i64 in range(0, %n) @no_overlap {
                 %t: f32 = load %A[%i]  store %B[%i] = 5:f32  store %A[%i] = %t })",
                 "for %i: i64 in range(0, %n) @no_overlap { store %B[%i] = 5:f32 }");
}

TEST_F(Statements, CheapMasksTakeOverSelects) {
    settings.machine.has_mask_registers = true;
    BODY_BECOMES("%x: f32 = load %A[%k]  store %A[%k] = select(%g, %f, %x)",
                 "store %A[%k] = %f when %g");
    BODY_BECOMES("%x: f32 = load %A[%k]  store %A[%k] = select(%g, %x, %f)",
                 "store %A[%k] = %f when not(%g)");
    BODY_BECOMES("%x: f32 = load %A[%k]  yield select(lt(%k, %m), %x, 0:f32)",
                 "%x: f32 = load %A[%k] when lt(%k, %m)  yield %x");
    BODY_BECOMES("%x: f32 = load %A[%k]  yield select(lt(%k, %m), 0:f32, %x)",
                 "%x: f32 = load %A[%k] when le(%m, %k)  yield %x");
    BODY_BECOMES("%x: f32 = load %A[%k] when %g  yield select(%g, %x, 0:f32)",
                 "%x: f32 = load %A[%k] when %g  yield %x");
    BODY_STAYS("%x: f32 = load %A[%k]  yield select(lt(%k, %m), %x, -0:f32)");
    BODY_STAYS("%x: f32 = load %A[%k]  %y: f32 = load %B[%k]  yield select(lt(%y, %f), %x, 0:f32)");

    const auto nest = [](const std::string& body) {
        return "for %i: i64 in range(0, %m) { for %j: i64 in range(0, 4) {" + body + "} }";
    };
    const std::string split = nest(R"(%x: f32 = load %A[%i] when lt(%i, %n)
                                      store %B[%j] = select(lt(%j, 2), %x, 0:f32))");
    BODY_BECOMES(nest(R"(%x: f32 = load %A[%i]
                    store %B[%j] = select(and(lt(%i, %n), lt(%j, 2)), %x, 0:f32))"),
                 split);
    // A clause goes only if the wider gate still keeps the subscript in range.
    EXPECT_THAT(simplified(nest(
                    "%x: f32 = load %A[%i] when and(lt(%i, %n), lt(%j, 2))  store %B[%j] = %x")),
                HasSubstr("load %A[%i] when lt(%i, %n)\n"));
    BODY_STAYS(nest("%x: f32 = load %A[%i] when lt(%j, 2)  store %B[%j] = %x"));
}

TEST_F(Statements, DearMasksGiveWayToSelects) {
    const auto clamp_in = [&](const std::string& array) {
        return simplified(fmt::format(
            R"(%own: ptr = allocate 4096 @zeroed  %T = array<f32>(%own, 1024, 4)
               for %i: i64 in range(0, 1024) @no_overlap {{
                 %x: f32 = load {0}[%i]  if lt(%f, %x) {{ store {0}[%i] = %f }} }}
               %y: f32 = load {0}[%k]  store %B[0] = %y)",
            array));
    };
    EXPECT_THAT(clamp_in("%T"), HasSubstr("= min(%x, %f)"));
    // Another thread may be writing the other elements of an argument.
    EXPECT_THAT(clamp_in("%A"), HasSubstr("= %f when lt(%f, %x)"));
    EXPECT_THAT(simplified(R"(for %i: i64 in range(0, %n) {
                                %y: f32 = if lt(%i, %k) { %x: f32 = load %A[%i]  yield add(%x, %f) } else { yield %f }
                                store %B[%i] = %y })"),
                testing::AllOf(Not(HasSubstr("when")), HasSubstr("select(lt(%i, %k), add(%")));
}

TEST_F(Statements, BranchesFlatten) {
    BODY_BECOMES("if lt(%m, 0) { store %A[0] = %f } else { if true { store %B[0] = %f } }",
                 "store %B[0] = %f");
    BODY_BECOMES("try { if %g {} else {} store %A[0] = %f } replay {}", "store %A[0] = %f");
    BODY_BECOMES("%x: i64 = if not(%g) { yield 1 } else { yield %k }  yield %x",
                 "yield select(%g, %k, 1)");
    BODY_BECOMES("if %g { store %A[%k] = %f } else { store %A[%k] = 1:f32 }",
                 "store %A[%k] = select(%g, %f, 1:f32)");
    BODY_BECOMES(R"(if %g { check false else value "no" () })",
                 R"(check not(%g) else value "no" ())");
    BODY_BECOMES(
        R"(%t: i32 = if %g { %x: i32 = load %C[%k]  yield add(%x, 7:i32) } else { yield 7:i32 }  yield %t)",
        "%x: i32 = load %C[%k] when %g  yield add(%x, 7:i32)");
    BODY_STAYS("%x: i64 = if %g @rare { yield 1 } else { yield %k }  yield %x");
    BODY_STAYS("%x: f32 = if %g { yield exp(%f) } else { yield %f }  yield %x");
}

TEST_F(Statements, LoopsWithNoTripOrOneGo) {
    BODY_BECOMES(
        "%s: i64 = for %i: i64 in range(5, 5) with (%t: i64 = 7) { store %A[%i] = %f  yield 1 }  "
        "yield %s",
        "yield 7");
    BODY_BECOMES("for %i: i64 in range(%m, add(%m, 1)) { store %A[%i] = %f }", "store %A[%m] = %f");
    BODY_STAYS("for %i: i64 in range(%k, add(%k, 1)) { store %A[%i] = %f }");
    BODY_BECOMES("while { exit when false  store %A[0] = %f  exit when true  store %B[0] = %f }",
                 "while { store %A[0] = %f  exit when true }");
    BODY_BECOMES(
        "for %i: i64 in range(0, %n) { for %j: i64 in range(%i, add(%m, %i)) { store %A[%j] = %f } "
        "}",
        "for %i: i64 in range(0, %n) { for %j: i64 in range(0, %m) { store %A[add(%i, %j)] = %f } "
        "}");
    // What holds in a loop that may not run says nothing after it.
    BODY_STAYS("for %i: i64 in range(0, %n) { store %A[%i] = %f }  yield lt(%n, 1)");
}

TEST_F(Statements, AccumulatorsGetClosedForms) {
    BODY_BECOMES(
        R"(%p: i64, %q: i64, %r: i64 = for %i: i64 in range(0, %n) with (%u: i64 = 4, %v: i64 = -1, %w: i64 = %k) {
                 store %A[%u] = cast<f32>(%w)  yield add(%u, 2), %i, %w }
               yield %p, %q, %r)",
        R"(for %i: i64 in range(0, %n) { store %A[add(mul(%i, 2), 4)] = cast<f32>(%k) }
               yield add(mul(%n, 2), 4), sub(%n, 1), %k)");
    BODY_BECOMES(R"(%e: i64 = while with (%i: i64 = 0) {
                 exit (%i) when not(lt(%i, %n))  store %A[%i] = %f  yield add(%i, 1) }
               yield %e)",
                 "for %i: i64 in range(0, %n) { store %A[%i] = %f }  yield %n");
    // This counter can wrap before it passes the limit.
    BODY_STAYS(
        "%e: i64 = while with (%i: i64 = 0) { exit (%i) when lt(%k, %i)  yield add(%i, 1) }  yield "
        "%e");
}

TEST_F(Statements, FlagsLeaveLoops) {
    EXPECT_THAT(simplified(R"(%e: bool = for %i: i64 in range(0, %n) with (%first: bool = true) {
                                store %A[%i] = select(%first, %f, 0:f32)  yield false })"),
                testing::Not(HasSubstr("with")));
    const auto peak = [](const std::string& test) {
        return "%e: bool, %p: f32 = for %i: i64 in range(0, %n) with (%kept: bool = true, %best: "
               "f32 = %f) { %x: f32 = load %A[%i]  yield and(not(" +
               test + "(%best, %x)), %kept), max(%best, %x) }  yield %e, %p";
    };
    EXPECT_THAT(simplified(peak("lt")), HasSubstr("yield not(lt(%f, %p)), %p"));
    BODY_STAYS(peak("le"));  // a tie clears this flag, and leaves no trace
}

TEST_F(Statements, InvariantFactorsLeaveIntegerReductions) {
    const auto reduction = [](const std::string& type, const std::string& array,
                              const std::string& update) {
        return "%s: " + type + " = for %i: i64 in range(0, %m) with (%t: " + type + " = 0:" + type +
               ") { " + array + "  yield " + update + " }  yield %s";
    };
    const std::string words = "%x: i32 = load %C[%i]";
    const std::string bytes = "%x: i8 = load %D[%i]";
    EXPECT_THAT(
        simplified(reduction("i32", words, "add(%t, mul(cast<i32>(%k), %x))")),
        testing::AllOf(HasSubstr("yield add(%t, %x)"), HasSubstr("yield mul(cast<i32>(%k), %s)")));
    EXPECT_THAT(simplified(reduction("i64", bytes, "max(%t, mul(mod(%k, 5), cast<i64>(%x)))")),
                testing::AllOf(HasSubstr("yield max(%t, cast<i64>(%x))"),
                               HasSubstr("select(le(1, %m), max(")));
    BODY_STAYS(reduction("f32", "%x: f32 = load %A[%i]", "add(%t, mul(%f, %x))"));
    BODY_STAYS(reduction("i64", bytes, "max(%t, mul(sub(mod(%k, 5), 1), cast<i64>(%x)))"));
    BODY_STAYS(reduction("i8", bytes, "max(%t, mul(%x, 2:i8))"));
    BODY_STAYS(reduction("i64", bytes, "add(%t, cast<i64>(mul(%x, 2:i8)))"));
    BODY_STAYS(reduction("i32", words + "  %y: i32 = load %C[0]", "add(%t, mul(%y, %x))"));
    EXPECT_THAT(simplified(reduction("i32", words, "add(%t, select(%g, %x, invalid<i32>))")),
                testing::AllOf(HasSubstr("yield add(%t, %x)"),
                               HasSubstr("yield select(or(%g, lt(%m, 1)), %s, invalid<i32>)")));
}

TEST_F(Statements, OnlyWhatIsNeededStays) {
    BODY_BECOMES(
        R"(%p: f32, %q: f32 = for %i: i64 in range(0, %n) with (%u: f32 = %f, %v: f32 = %f) {
                 %x: f32 = load %A[%i]  %y: f32 = load %B[%i]  yield add(%u, %x), add(%v, %y) }
               yield %q)",
        R"(%q: f32 = for %i: i64 in range(0, %n) with (%v: f32 = %f) {
                 %y: f32 = load %B[%i]  yield add(%v, %y) }
               yield %q)");
    BODY_STAYS("for %i: i64 in range(0, 4) @plain { store %A[add(%i, %i)] = %f when lt(%i, 9) }");
}

}  // namespace
}  // namespace lanefold::simplify
