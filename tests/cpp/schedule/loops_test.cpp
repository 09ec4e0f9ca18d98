// Dependences, reductions and the vectorizer, on IR text. The interpreter is the oracle, and it
// also throws if a lane strays out of range.
#include <fmt/core.h>
#include <gmock/gmock.h>

#include <random>

#include "analysis/dependence.h"
#include "analysis/reduction.h"
#include "driver/jit/executable.h"
#include "driver/pipeline.h"
#include "ir/text.h"

namespace lanefold {
namespace {

using namespace ir;

// %x and %y hold %n integers each, and %m is a square of that side.
Kernel kernel_of(const std::string& body) {
    return parse(R"(lanefold ir 1 kernel k(%px: ptr, %py: ptr, %pm: ptr, %n: i64 within [0, 1000]) {
        %x = array<i64>(%px, %n, 8)  %y = array<i64>(%py, %n, 8)  %m = array<i64>(%pm, %n, %n, 8000, 8)
        )" + body +
                 "}");
}

std::string carried_by(const std::string& range, const std::string& body) {
    const Kernel kernel =
        kernel_of(fmt::format("for %i: i64 in range({}) @no_overlap {{ {} }}", range, body));
    analysis::Facts facts;
    const auto conflicts = analysis::Dependences(kernel.body.statements[0], facts).carried();
    return conflicts.empty() ? "nothing" : conflicts.back().is_forward ? "forward" : "backward";
}

TEST(Dependences, FollowSubscriptsAndLoopBounds) {
    const auto copy = [](const char* from, const char* to) {
        return fmt::format("%v: i64 = load %x[{}] store %x[{}] = %v", from, to);
    };
    EXPECT_EQ(carried_by("0, %n", copy("%i", "%i")), "nothing");
    EXPECT_EQ(carried_by("0, %n", copy("add(%i, 1)", "%i")), "forward");
    EXPECT_EQ(carried_by("1, %n", copy("sub(%i, 1)", "%i")), "backward");
    EXPECT_EQ(carried_by("0, %n", copy("add(mul(%i, 2), 1)", "mul(%i, 2)")), "nothing");
    EXPECT_EQ(carried_by("0, %n", copy("%i", "add(%i, %n)")), "nothing");
    EXPECT_EQ(carried_by("1, %n", copy("0", "%i")), "nothing");
    EXPECT_EQ(carried_by("0, %n", copy("0", "%i")), "backward");
    EXPECT_EQ(carried_by("0, %n", copy("%i", "floordiv(%i, 2)")), "backward");
    EXPECT_EQ(carried_by("0, %n", "%j: i64 = load %y[%i] store %x[%j] = %i"), "backward");
    const char* mirror =
        "for %j: i64 in range(0, {}) {{ %v: i64 = load %m[%i, %j] store %m[%j, %i] = %v }}";
    EXPECT_EQ(carried_by("0, %n", fmt::format(fmt::runtime(mirror), "%i")), "nothing");
    EXPECT_EQ(carried_by("0, %n", fmt::format(fmt::runtime(mirror), "%n")), "backward");
}

TEST(Dependences, AssumeTheWorstWithoutTheGuard) {
    const Kernel kernel =
        kernel_of("for %i: i64 in range(0, %n) { %v: i64 = load %x[%i] store %y[%i] = %v }");
    analysis::Facts facts;
    EXPECT_FALSE(analysis::Dependences(kernel.body.statements[0], facts).carried().empty());
}

TEST(Dependences, GiveTheLagThatLetsRowsRunSideBySide) {
    const auto lag = [](const char* column) {
        const Kernel kernel = kernel_of(
            fmt::format(R"(for %i: i64 in range(1, %n) @no_overlap {{ for %j: i64 in range(1, %n) {{
            %v: i64 = load %m[sub(%i, 1), {}] store %m[%i, %j] = %v }} }})",
                        column));
        const Statement& outer = kernel.body.statements[0];
        analysis::Facts facts;
        return analysis::Dependences(outer, facts).least_lag(outer.body().statements[0]);
    };
    EXPECT_EQ(lag("sub(%j, 1)"), 0);
    EXPECT_EQ(lag("add(%j, 1)"), 1);
    EXPECT_EQ(lag("add(%j, 37)"), 37);
    EXPECT_EQ(lag("add(%j, mod(%i, 5))"), 4);
    EXPECT_GT(lag("mul(%j, 2)"), 100);
}

std::string reductions_of(const std::string& statements_and_yield) {
    const Kernel kernel = kernel_of(
        "%r: i64, %s: i64 = for %i: i64 in range(0, %n) with (%a: i64 = 0, %b: i64 = 0) { %v: i64 "
        "= load %x[%i] " +
        statements_and_yield + "}");
    const auto [folds, choices, recurrences] = analysis::find_reductions(kernel.body.statements[0]);
    return fmt::format("{} folds, {} choices, {} recurrences", folds.size(), choices.size(),
                       recurrences.size());
}

TEST(Reductions, AreAccumulatorsThatNothingElseReads) {
    EXPECT_EQ(reductions_of("yield sub(%a, %v), select(lt(%v, 0), max(%b, %v), %b)"),
              "2 folds, 0 choices, 0 recurrences");
    EXPECT_EQ(reductions_of("yield min(%a, %v), select(lt(%v, %a), %i, %b)"),
              "0 folds, 1 choices, 0 recurrences");
    EXPECT_EQ(reductions_of("yield sub(%v, %a), add(mul(%b, 2), %v)"),
              "0 folds, 0 choices, 2 recurrences");
    EXPECT_EQ(reductions_of("store %y[%i] = %a yield add(%a, %v), add(%b, %b)"),
              "0 folds, 0 choices, 2 recurrences");
    EXPECT_EQ(reductions_of("yield select(lt(%v, 0), 0, add(%a, %v)), %v"),
              "0 folds, 1 choices, 1 recurrences");
}

// In each, {0} stands for the marks.
const char* const marked_loops[] = {
    R"(for %i: i64 in range(0, %n) {0} {{ %v: i64 = load %x[sub(sub(%n, 1), %i)] store %y[%i] = add(%v, %i) }})",
    R"(%s: i64, %k: i64, %w: i64, %l: i64 = for %i: i64 in range(0, %n) with (%a: i64 = 5, %b: i64 = 4, %c: i64 = -1, %d: i64 = -1) {0} {{
         %v: i64 = load %x[%i]
         yield select(lt(2, %v), sub(%a, %v), %a), min(%b, %v), select(lt(%v, %b), %i, %c), select(eq(%v, 3), %i, %d) }}
       yield %s, %k, %w, %l)",
    R"(for %i: i64 in range(0, %n) {0} {{
         %v: i64 = load %x[%i]
         if lt(%v, %n) {{
           %g: i64 = load %x[%v]
           %t: i64 = for %j: i64 in range(%g, %i, 3) with (%a: i64 = 1) {{
             %e: i64 = load %m[%j, %i]
             exit (neg(%a)) when eq(%e, 7)
             yield add(mul(%a, 3), %e) }}
           store %y[%i] = %t
         }} else {{ store %y[%i] = 99 when lt(%i, 2) }} }})",
    R"(for %i: i64 in range(0, %n) {0} {{
         %r: i64, %q: i64 = while with (%v: i64 = add(%i, 1), %c: i64 = 0) {{
           exit (%v, %c) when or(eq(%v, 1), le(40, %c))
           yield select(eq(mod(%v, 2), 0), floordiv(%v, 2), add(mul(%v, 3), 1)), add(%c, 1) }}
         store %y[%i] = add(mul(%r, 100), %q) }})",
    R"(%f: i64, %s: i64 = for %i: i64 in range(0, %n) with (%k: i64 = -1, %a: i64 = 0) {0} {{
         %v: i64 = load %x[%i]
         exit (%i, %a) when and(eq(%v, 9), lt(20, %i))
         store %y[%i] = %v
         yield %k, add(%a, %v) }}
       yield %f, %s)",
    R"(for %i: i64 in range(0, %n) {0} {{
         %v: i64 = load %x[%i]
         check or(ne(%v, 0), lt(%i, 50)) else value "at {{0}}" (%i) }})",
    // Columns side by side, which `interleave` transposes.
    R"(for %i: i64 in range(0, select(lt(%n, 4), 0, %n)) {0} {{
         %a: i64 = load %m[%i, 0]  %b: i64 = load %m[%i, 1]
         store %m[%i, 3] = sub(%a, %b)  store %m[%i, 2] = mul(%a, 5) }})",
};

struct Written {
    std::vector<int64_t> memory;
    std::vector<uint64_t> results;
    std::string error;
    bool operator==(const Written&) const = default;
};

template <class Run>
Written written_by(uint64_t n, const Run& run) {
    Written seen{std::vector<int64_t>(200 + 1000 * n)};
    std::minstd_rand random(n + 1);
    for (size_t row = 0; row <= 1000 * n; row += 1000) {
        for (size_t k = 0; k < 200 + n && row + k < seen.memory.size(); ++k)
            seen.memory[row + k] = random() % 12;
    }
    const auto at = [&](size_t k) { return reinterpret_cast<uint64_t>(seen.memory.data() + k); };
    const Outcome outcome = run(std::vector<uint64_t>{at(0), at(100), at(200), n});
    seen.results = outcome.results;
    if (outcome.failure) seen.error = outcome.failure->message;
    return seen;
}

class MarkedLoop : public testing::TestWithParam<std::tuple<const char*, const char*>> {};

TEST_P(MarkedLoop, KeepsItsMeaningAtEveryLength) {
    const auto [body, marks] = GetParam();
    const Kernel plain =
        kernel_of(fmt::format(fmt::runtime(body), std::string("@no_overlap ") + marks));
    Kernel wide = plain;
    for (const char* pass : {"vectorize", "interleave"})
        driver::run_passes({&driver::find_pass(pass), 1}, wide, {});
    ASSERT_THAT(wide.remarks, testing::IsEmpty());
    ASSERT_NE(print(wide), print(plain));
    Kernel flat = wide;
    driver::run_passes({&driver::find_pass("flatten"), 1}, flat, {});
    driver::Executable executable(flat, target::host_machine());
    for (uint64_t n = 0; n <= 70; n += n < 20 ? 1 : 5) {
        const Written want =
            written_by(n, [&](const auto& arguments) { return interpret(plain, arguments); });
        ASSERT_TRUE(
            written_by(n, [&](const auto& arguments) { return interpret(wide, arguments); }) ==
            want)
            << n;
        ASSERT_TRUE(
            written_by(n, [&](const auto& arguments) { return executable.run(arguments, 1); }) ==
            want)
            << n;
    }
}

INSTANTIATE_TEST_SUITE_P(
    Shapes, MarkedLoop,
    testing::Combine(testing::ValuesIn(marked_loops),
                     testing::Values("@lanes(16)", "@lanes(4) @copies(3) @tail(masked)",
                                     "@lanes(4) @copies(2) @tail(folded)",
                                     "@lanes(2) @copies(2) @tail(overlapping)", "@copies(3)")));

TEST(Vectorizer, DropsAMarkThatItCannotHonour) {
    Kernel kernel = kernel_of(
        "%r: i64 = for %i: i64 in range(0, %n) with (%a: i64 = 1) @lanes(4) { yield add(mul(%a, "
        "3), %i) } yield %r");
    driver::run_passes({&driver::find_pass("vectorize"), 1}, kernel, {});
    EXPECT_EQ(kernel.remarks.at(0).text, "not vectorized: an accumulator is not a reduction");
    EXPECT_THAT(interpret(kernel, std::vector<uint64_t>{0, 0, 0, 5}).results,
                testing::ElementsAre(301));
}

}  // namespace
}  // namespace lanefold
