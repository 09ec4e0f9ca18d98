#include <gmock/gmock.h>

#include "ir/interpreter.h"
#include "ir/text.h"

namespace lanefold::ir {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

// `body` runs in 2 groups of 4 threads, with %out an array of 8 words.
std::string text_of(const std::string& body) {
    return "lanefold ir 1\nkernel k(%p: ptr) {\n"
           "launch 2 with (%group: u32, %thread: u32, %q: ptr = %p) @threads(4) {\n"
           "%out = array<u32>(%q, 8, 4)\n"
           "%i = cast<i64>(add(mul(%group, 4:u32), %thread))\n" +
           body + "}}";
}

struct Result {
    std::array<uint32_t, 8> out{};
    std::optional<Failure> failure;
};

Result run(const std::string& body) {
    const Kernel kernel = parse(print(parse(text_of(body))));
    Result result;
    result.failure =
        interpret(kernel, std::array{reinterpret_cast<uint64_t>(result.out.data())}).failure;
    return result;
}

std::string fault_in_launch(const std::string& body) {
    try {
        run(body);
    } catch (const std::exception& error) {
        return error.what();
    }
    return "no error";
}

TEST(Launch, SharedMemoryIsSeenAfterABarrier) {
    const auto reverse = [](const std::string& wait) {
        return run(R"(%s: ptr = allocate 16 @shared
                      %tile = array<u32>(%s, 4, 4)
                      store %tile[cast<i64>(%thread)] = cast<u32>(%i) )" +
                   wait + R"(
                      %v: u32 = load %tile[cast<i64>(sub(3:u32, %thread))]
                      store %out[%i] = %v)")
            .out;
    };
    EXPECT_THAT(reverse("barrier"), ElementsAre(3, 2, 1, 0, 7, 6, 5, 4));
    EXPECT_NE(reverse(""), reverse("barrier"));
}

TEST(Launch, ExchangesInALoop) {
    EXPECT_THAT(run(R"(%sum: u32 = for %k: i64 in range(0, 2) with (%a: u32 = cast<u32>(%i)) {
                         %b: u32 = exchange %a, 1:u32
                         yield add(%a, %b)
                       }
                       store %out[%i] = %sum)")
                    .out,
                ElementsAre(2, 2, 10, 10, 18, 18, 26, 26));
}

TEST(Launch, AtomicStoresCombine) {
    EXPECT_THAT(
        run("store %out[0] = cast<u32>(%i) @atomic(add) store %out[1] = %thread @atomic(max)").out,
        ElementsAre(28, 3, 0, 0, 0, 0, 0, 0));
}

TEST(Launch, RaisesTheFailureOfLeastRank) {
    const Result result = run(R"(check lt(%i, 3) else index "at {0}" (%i, abs(sub(%i, 5))))");
    EXPECT_EQ(result.failure.value().message, "at 5");
}

TEST(Launch, AStoppedThreadRaisesNothing) {
    const Result result = run(R"(check lt(%i, 3) else stop "" store %out[%i] = 1:u32)");
    EXPECT_FALSE(result.failure);
    EXPECT_THAT(result.out, ElementsAre(1, 1, 1, 0, 0, 0, 0, 0));
}

TEST(Launch, RefusesWhatADeviceCouldNotRun) {
    EXPECT_THAT(fault_in_launch("if lt(%thread, 2:u32) { barrier }"),
                HasSubstr("part ahead of a barrier"));
    EXPECT_THAT(fault_in_launch("%s: ptr = allocate 16"), HasSubstr("shared memory alone"));
    EXPECT_THAT(fault_in_launch("%v: u32 = exchange %thread, 4:u32"),
                HasSubstr("below its threads"));
    EXPECT_THAT(fault_in_launch("store %out[0] = 1:u32 @atomic(mul)"),
                HasSubstr("an atomic store"));
    EXPECT_THAT(fault_in_launch(R"(check false else index "")"), HasSubstr("end in a rank"));
}

}  // namespace
}  // namespace lanefold::ir
