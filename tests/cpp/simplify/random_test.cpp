// Random expressions and programs keep their values under the interpreter, and settle.
#include <gtest/gtest.h>

#include "analysis/facts.h"
#include "driver/pipeline.h"
#include "ir/text.h"
#include "ir/verify.h"
#include "ir/walk.h"
#include "simplify/generator.h"
#include "simplify/passes.h"
#include "simplify/support.h"

namespace lanefold::simplify {
namespace {

using ir::Scalar;

constexpr Scalar integer_types[] = {Scalar::I64, Scalar::I8,  Scalar::I64, Scalar::U8,
                                    Scalar::I32, Scalar::U64, Scalar::I16};

std::vector<uint64_t> random_arguments(const ir::Kernel& kernel, Dice& dice) {
    std::vector<uint64_t> arguments;
    for (const ir::Value parameter : kernel.body.arguments)
        arguments.push_back(dice.lane(parameter));
    return arguments;
}

// The same results from a loop of one trip, in which the first parameter varies and the rest do
// not.
ir::Kernel in_a_loop(const ir::Kernel& kernel) {
    ir::Kernel looped = kernel;
    ir::Context& context = *kernel.context;
    const ir::Value first = kernel.body.arguments[0];
    const ir::Value varying = fresh_like(first);
    ir::Substitution inside;
    inside.set(first, varying);
    ir::Values initial{first};
    ir::Block body{{context.variable(Scalar::I64), varying}, {}, {varying}};
    for (const ir::Value yield : kernel.body.yields) {
        initial.push_back(context.literal(yield.type(), 0));
        body.arguments.push_back(context.variable(yield.type()));
        body.yields.push_back(inside(yield));
    }
    initial.insert(initial.begin(), {context.i64(0), context.i64(1), context.i64(1)});
    const ir::Values results = ir::Builder(looped).compound(ir::Kind::For, initial, {body});
    looped.body.yields.assign(results.begin() + 1, results.end());
    return looped;
}

TEST(Random, ExpressionsKeepTheirValuesAndSettle) {
    const Seeds seeds(10000);
    for (int seed = seeds.first; seed < seeds.end; ++seed) {
        const ir::Kernel original =
            random_expression(seed, integer_types[seed % std::size(integer_types)], seed % 5 == 0);
        ir::Kernel simplified = original;
        simplify_counted(simplified);
        ir::verify(simplified);
        ASSERT_TRUE(simplified.remarks.empty())
            << seed << ": " << simplified.remarks[0].text << "\n"
            << ir::print(original);
        ir::Kernel again = simplified;
        simplify(again, {});
        ASSERT_EQ(ir::print(again), ir::print(simplified)) << "seed " << seed;
        ir::Kernel lowered = in_a_loop(simplified);
        narrow(lowered, {});
        reduce_division(lowered, {});
        ir::verify(lowered);

        Dice dice(seed);
        const auto range = analysis::Facts().interval(original.body.yields[0]);
        for (int trial = 0; trial < 12; ++trial) {
            const std::vector<uint64_t> arguments = random_arguments(original, dice);
            const std::vector<uint64_t> expected = ir::interpret(original, arguments).results;
            for (const ir::Kernel* kernel : {&simplified, &lowered}) {
                ASSERT_EQ(ir::interpret(*kernel, arguments).results, expected)
                    << "seed " << seed << " at " << testing::PrintToString(arguments) << "\n"
                    << ir::print(original) << ir::print(*kernel);
            }
            const bool is_signed = original.body.yields[0].type().is_signed();
            const analysis::Wide number =
                is_signed ? analysis::Wide{static_cast<int64_t>(expected[0])} : expected[0];
            ASSERT_TRUE(range.contains(number) || seed % 5 == 0) << "seed " << seed << "\n"
                                                                 << ir::print(original);
        }
    }
}

TEST(Random, ProgramsKeepTheirEffectsThroughEveryPass) {
    const Seeds seeds(300);
    constexpr int trials = 10;
    int completed = 0;
    for (int seed = seeds.first; seed < seeds.end; ++seed) {
        const ir::Kernel original = random_program(seed);
        std::vector<Observation> expected;
        for (int trial = 0; trial < trials; ++trial) {
            expected.push_back(observe(original, seed * trials + trial));
            completed += expected.back().failure.empty();
        }
        target::Settings settings;
        settings.machine.has_mask_registers = seed % 3 == 0;
        ir::Kernel kernel = original;
        for (const driver::Pass& pass : {driver::Pass{"simplify", simplify},
                                         {"guard", guard},
                                         {"simplify", simplify},
                                         {"unflatten", unflatten},
                                         {"split-borders", split_borders},
                                         {"simplify", simplify},
                                         {"narrow", narrow},
                                         {"reduce-division", reduce_division},
                                         {"clean-up", clean_up},
                                         {"lower-checks", lower_checks},
                                         {"lower-for", lower_for}}) {
            const ir::Kernel before = kernel;
            const auto story = [&] {
                return "seed " + std::to_string(seed) + ", " + std::string(pass.name) + "\n" +
                       ir::print(before) + ir::print(kernel);
            };
            ASSERT_NO_THROW(driver::run_passes({&pass, 1}, kernel, settings)) << story();
            for (int trial = 0; trial < trials; ++trial) {
                Observation found;
                ASSERT_NO_THROW(found = observe(kernel, seed * trials + trial)) << story();
                ASSERT_TRUE(found == expected[trial])
                    << "'" << found.failure << "' for '" << expected[trial].failure << "', "
                    << story();
            }
        }
    }
    // Otherwise the generator tests little but the first error.
    EXPECT_GT(completed, (seeds.end - seeds.first) * trials / 2);
}

TEST(Random, ProgramsSettle) {
    const Seeds seeds(400);
    for (int seed = seeds.first; seed < seeds.end; ++seed) {
        ir::Kernel kernel = random_program(seed);
        simplify_counted(kernel);
        const std::string once = ir::print(kernel);
        simplify(kernel, {});
        ASSERT_EQ(ir::print(kernel), once) << "seed " << seed;
    }
}

}  // namespace
}  // namespace lanefold::simplify
