// Machine code against the interpreter, with no pass between them.
#include <gmock/gmock.h>
#include <sys/resource.h>

#include <cmath>
#include <random>
#include <thread>

#include "driver/jit/executable.h"
#include "ir/builder.h"
#include "ir/evaluate.h"
#include "ir/text.h"
#include "ir/verify.h"
#include "runtime/thread_pool.h"

namespace lanefold {
namespace {

using namespace ir;
using Words = std::vector<uint64_t>;

uint64_t address(const void* memory) { return reinterpret_cast<uint64_t>(memory); }

Outcome run(const Kernel& kernel, const Words& arguments, int threads = 1) {
    return driver::Executable(kernel, target::host_machine()).run(arguments, threads);
}

Kernel kernel_of(const std::string& text) { return parse("lanefold ir 1 kernel k" + text); }

Words edge_values(Type type) {
    Words values;
    if (type.is_float()) {
        for (const double x : {0.0, -0.0, 1.0, -1.0, 0.5, 2.5, -3.5, 100.25, 1e-42, 1e-310, 1e30,
                               -1e300, 7.0, 1.0 / 0.0, -1.0 / 0.0, std::nan("")}) {
            values.push_back(encode_float(type.scalar, x));
        }
        return values;
    }
    const uint64_t top = uint64_t{1} << (type.bits() - 1);
    for (const int64_t x : {0, 1, -1, 2, -2, 3, 7, -7, 8, 31, 64, 100, -1000003})
        values.push_back(normalize(type.scalar, x));
    for (const uint64_t x : {top, top - 1, top + 1}) values.push_back(normalize(type.scalar, x));
    return values;
}

Values every_operation(Value x, Value y) {
    Values results;
    for (int op = static_cast<int>(Op::Add); op <= static_cast<int>(Op::CopySign); ++op) {
        const Type type = is_comparison(Op(op)) ? x.type().with_scalar(Scalar::Bool) : x.type();
        const Value seven = x.context().integer(x.type(), 7);
        const Value eight = x.context().integer(x.type(), 8);
        for (const Values& operands : {Values{x}, {x, y}, {x, seven}, {x, eight}, {x, y, x}}) {
            if (type_error(Op(op), type, operands, 0).empty())
                results.push_back(make(Op(op), type, operands));
        }
    }
    for (int to = 0; to <= static_cast<int>(Scalar::F64); ++to) {
        const bool may_overflow = x.type().is_float() && Type(Scalar(to)).is_integer();
        results.push_back(cast(Scalar(to), may_overflow ? select(abs(x) < 127.0, abs(x), 0.0) : x));
    }
    return results;
}

class EveryOperation : public testing::TestWithParam<std::tuple<int, int>> {};

TEST_P(EveryOperation, AgreesWithTheInterpreterOnEdgeValues) {
    const Type type(Scalar(std::get<0>(GetParam())), std::get<1>(GetParam()));
    const Words inputs = edge_values(type.scalar);
    Kernel kernel;
    Context& c = *kernel.context;
    Builder build(kernel);
    kernel.body.arguments = {c.variable(Scalar::Pointer), c.variable(Scalar::Pointer)};
    const Value in =
        array(type.scalar, kernel.body.arguments[0], Values{c.i64(16)}, Values{c.i64(8)});
    const Value out =
        row_major_array(Scalar::U64, kernel.body.arguments[1], Values{c.i64(200), c.i64(256)});
    Values operations;
    build.loop(c.i64(0), c.i64(256), c.i64(type.lanes), {}, [&](Value first, const Values&) {
        const Value pair = ramp(first, 1, type.lanes);
        const Value x = build.load(in, {pair >> 4});
        operations = every_operation(x, build.load(in, {pair & 15}));
        for (size_t k = 0; k < operations.size(); ++k) {
            Value result = operations[k];
            if (result.type().is_float())
                result = bitcast(Scalar::U64,
                                 select(eq(result, result), cast(Scalar::F64, result), 12345.0));
            build.store(out, {c.i64(k), pair}, cast(Scalar::U64, result));
        }
        return Values{};
    });
    verify(kernel);
    Words got(200 * 256);
    Words want(200 * 256);
    run(kernel, {address(inputs.data()), address(got.data())});
    interpret(kernel, Words{address(inputs.data()), address(want.data())});
    for (size_t k = 0; k < got.size(); ++k)
        ASSERT_EQ(got[k], want[k]) << print(operations[k / 256]) << " on pair " << k % 256;
}

INSTANTIATE_TEST_SUITE_P(Types, EveryOperation,
                         testing::Combine(testing::Range(0, 11), testing::Values(1, 4)));

TEST(Access, EveryStrideAndGateAgreesWithTheInterpreter) {
    for (const Scalar element : {Scalar::Bool, Scalar::I16, Scalar::U32, Scalar::I64}) {
        Kernel kernel;
        Context& c = *kernel.context;
        Builder build(kernel);
        const Value limit = c.variable(Scalar::I64);
        kernel.body.arguments = {c.variable(Scalar::Pointer), limit};
        const Value data =
            row_major_array(element, kernel.body.arguments[0], Values{c.i64(64), c.i64(64)});
        int64_t row = 0;
        for (const int stride : {1, -1, 2, 3, 4, 5, 0}) {
            for (const Value gate :
                 {c.boolean(true), limit > 2, ramp(c.i64(0), 1, 8) < splat(limit, 8)}) {
                const Value lanes = ramp(c.i64(9), stride, 8);
                const Value loaded =
                    build.load(data, {c.i64(63), lanes}, gate, c.integer({element, 8}, 1));
                build.store(data, {c.i64(row++), ramp(limit, 1, 8)}, loaded);
                build.store(data, {c.i64(row++), lanes}, ~loaded, gate);
            }
        }
        driver::Executable executable(kernel, target::host_machine());
        for (const uint64_t count : {0, 5}) {
            Words got(64 * 64);
            std::generate(got.begin(), got.end(), [random = std::mt19937_64(count)]() mutable {
                return random() & random() & random();
            });
            Words want = got;
            executable.run(Words{address(got.data()), count}, 1);
            interpret(kernel, Words{address(want.data()), count});
            EXPECT_EQ(got, want) << to_string(element);
        }
    }
}

TEST(Loops, StepInEitherDirectionWithoutOverflow) {
    const Kernel kernel = kernel_of(R"((%a: i64, %b: i64, %s: i64) {
        %r: i64 = for %i: i64 in range(%a, %b, %s) with (%t: i64 = 7) { yield add(mul(%t, 31), %i) }
        yield %r })");
    driver::Executable executable(kernel, target::host_machine());
    const std::vector<std::array<int64_t, 3>> ranges = {{0, 10, 3},
                                                        {5, 0, -2},
                                                        {5, 5, 1},
                                                        {0, 5, -1},
                                                        {INT64_MAX - 5, INT64_MAX, 4},
                                                        {INT64_MAX, INT64_MIN, INT64_MIN}};
    for (const auto& range : ranges) {
        const Words arguments(range.begin(), range.end());
        EXPECT_EQ(executable.run(arguments, 1).results, interpret(kernel, arguments).results);
    }
}

TEST(Routines, ARareLoopIsCompiledOnlyWhenItRuns) {
    const Kernel kernel = kernel_of(R"((%n: i64, %f: f32) {
        %r: f32 = if lt(0, %n) @rare {
            %s: f32 = for %i: i64 in range(0, %n) with (%t: f32 = %f) {
                check lt(%i, 5) else value "at {0}" (%i)
                yield mul(%t, %f) }
            yield %s
        } else { yield %f }
        yield %r })");
    driver::Executable executable(kernel, target::host_machine());
    EXPECT_THAT(executable.llvm_text(), testing::Not(testing::HasSubstr("fmul")));
    const uint64_t two = encode_float(Scalar::F32, 2);
    EXPECT_EQ(executable.run(Words{3, two}, 1).results, Words{encode_float(Scalar::F32, 16)});
    EXPECT_EQ(executable.run(Words{9, two}, 1).failure->message, "at 5");
}

TEST(Routines, AThreadedLoopReportsItsEarliestFailure) {
    const Kernel kernel = kernel_of(R"(() {
        for %i: i64 in range(0, 1000) @threaded { check lt(%i, 437) else index "{0}" (%i) } })");
    driver::Executable executable(kernel, target::host_machine());
    for (int round = 0; round < 100; ++round)
        EXPECT_EQ(executable.run({}, 7).failure->message, "437");
}

long peak_kilobytes() {
    rusage usage{};
    getrusage(RUSAGE_SELF, &usage);
    return usage.ru_maxrss;
}

TEST(Memory, ALoopKeepsOnlyTheArraysThatItCarries) {
    const Kernel kernel = kernel_of(R"((%bytes: i64, %steps: i64) {
        %first: ptr = allocate %bytes @zeroed
        %last: ptr = for %i: i64 in range(0, %steps) with (%old: ptr = %first) {
            %new: ptr = allocate %bytes
            %v: i64 = load array<i64>(%old, 1, 8)[0]
            store array<i64>(%new, 1, 8)[0] = add(%v, 1)
            yield %new }
        yield %last })");
    const long before = peak_kilobytes();
    const Outcome outcome = run(kernel, {4096, 200000});
    EXPECT_LT(peak_kilobytes() - before, 400000);  // half of what all the steps allocate
    ASSERT_FALSE(outcome.failure);
    EXPECT_EQ(*reinterpret_cast<const int64_t*>(outcome.results[0]), 200000);
    EXPECT_EQ(outcome.allocations.size(), 1);
    EXPECT_EQ(run(kernel, {~uint64_t{0}, 1}).failure->error, Error::Memory);
}

TEST(ThreadPool, RunsEachTaskOnceForSeveralCallers) {
    const auto call = [] {
        for (int count = 0; count < 300; ++count) {
            std::vector<int> runs(count);
            runtime::run_in_parallel(
                1 + count % 5, count, [](void* data, int64_t k) { ++static_cast<int*>(data)[k]; },
                runs.data());
            EXPECT_THAT(runs, testing::Each(1));
        }
    };
    const std::jthread other(call);
    call();
}

}  // namespace
}  // namespace lanefold
