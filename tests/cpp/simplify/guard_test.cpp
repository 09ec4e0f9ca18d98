// Which path the guard takes. Both are right, so only these tests would notice a cliff.
#include <gtest/gtest.h>

#include <set>

#include "ir/text.h"
#include "ir/walk.h"
#include "simplify/generator.h"
#include "simplify/passes.h"

namespace lanefold::simplify {
namespace {

// One strided array of words, and where it lies in a shared buffer.
struct View {
    int64_t start = 0;
    int64_t extent = 8;
    int64_t stride = 1;
};

// The kernel after the guard, with each plain nest replaced by an error.
ir::Kernel guarded(const std::string& text) {
    ir::Kernel kernel = ir::parse("lanefold ir 1\nkernel k" + text);
    simplify(kernel, {});
    guard(kernel, {});
    ir::walk(kernel.body, [&](ir::Statement& statement) {
        if (!statement.is(ir::Kind::If) || !statement.rare) return;
        ir::Statement alarm{ir::Kind::Check, {kernel.context->boolean(false)}};
        auto& plain = statement.blocks[0].statements;
        plain.insert(plain.begin(), alarm);
    });
    return kernel;
}

std::string checked(const std::string& name, const std::string& index, const std::string& extent) {
    return "%t = " + index + " check and(le(neg(" + extent + "), %t), lt(%t, " + extent +
           ")) else index \"\" () " + name + " = select(lt(%t, 0), add(%t, " + extent + "), %t) ";
}

// for i in range(len(x)): y[to] = x[from]
bool is_fast(const std::string& from, const std::string& to, View x, View y,
             const std::string& range = "0, %n") {
    const std::string extent = ": i64 within [0, 281474976710656], ";
    const ir::Kernel kernel =
        guarded("(%x: ptr, %n" + extent + "%s: i64, %y: ptr, %m" + extent +
                "%r: i64) { for %i: i64 in range(" + range + ") {" + checked("%from", from, "%n") +
                "%v: i32 = load array<i32>(%x, %n, %s)[%from] " + checked("%to", to, "%m") +
                "store array<i32>(%y, %m, %r)[%to] = add(%v, 1:i32) } }");
    std::vector<int32_t> words(200);
    std::vector<uint64_t> arguments;
    for (const View& view : {x, y}) {
        arguments.insert(arguments.end(), {reinterpret_cast<uint64_t>(&words[100 + view.start]),
                                           static_cast<uint64_t>(view.extent),
                                           static_cast<uint64_t>(4 * view.stride)});
    }
    return !ir::interpret(kernel, arguments).failure;
}

TEST(Guard, OrdinaryLoopsTakeTheFastPath) {
    const View apart{40};
    for (const char* from :
         {"%i", "sub(%i, 1)", "sub(neg(%i), 1)", "mod(add(%i, 1), %n)", "floordiv(%i, 2)", "-1"}) {
        EXPECT_TRUE(is_fast(from, "%i", {}, apart)) << from;
    }
    EXPECT_TRUE(is_fast("add(%i, 1)", "floordiv(%i, 2)", {}, {40, 4}, "0, %n, 2"));
    EXPECT_TRUE(is_fast("%i", "%i", {}, {40, 8, -2}, "sub(%n, 1), -1, -1"));
    EXPECT_TRUE(is_fast("%i", "%i", {0, 8, 0}, apart));
    EXPECT_TRUE(is_fast("%i", "%i", {0, 0}, {40, 0}));
    EXPECT_TRUE(is_fast("%i", "%i", {}, {8}));
    EXPECT_TRUE(is_fast("%i", "%i", {}, {}));
}

TEST(Guard, OverlapTakesThePlainPath) {
    EXPECT_FALSE(is_fast("%i", "%i", {}, {7}));
    EXPECT_FALSE(is_fast("%i", "%i", {}, {14, 8, -1}));
    EXPECT_FALSE(is_fast("%i", "%i", {}, {40, 8, 0}));
    EXPECT_FALSE(is_fast("%i", "%i", {}, {0, 8, 2}));
    EXPECT_FALSE(is_fast("sub(%i, 1)", "%i", {}, {}));
}

TEST(Guard, NoArrayThatOverlapsItselfIsCalledDistinct) {
    const ir::Kernel kernel =
        guarded(R"((%p: ptr, %n: i64 within [0, 9], %m: i64 within [0, 9], %s: i64, %t: i64) {
        for %i: i64 in range(0, %n) { for %j: i64 in range(0, %m) {
          store array<i16>(%p, %n, %m, %s, %t)[%i, %j] = 1:i16 } } })");
    std::vector<uint8_t> bytes(200);
    Dice dice(0);
    int fast = 0;
    for (int trial = 0; trial < 3000; ++trial) {
        const std::array shape{dice.between(1, 4), dice.between(1, 4), dice.between(-9, 9),
                               dice.between(-9, 9)};
        std::set<int64_t> touched;
        for (int64_t k = 0; k < 2 * shape[0] * shape[1]; ++k) {
            touched.insert(k / 2 / shape[1] * shape[2] + k / 2 % shape[1] * shape[3] + k % 2);
        }
        std::vector<uint64_t> arguments{reinterpret_cast<uint64_t>(&bytes[100])};
        arguments.insert(arguments.end(), shape.begin(), shape.end());
        if (ir::interpret(kernel, arguments).failure) continue;
        ++fast;
        ASSERT_EQ(std::ssize(touched), 2 * shape[0] * shape[1]) << testing::PrintToString(shape);
    }
    EXPECT_GT(fast, 1000);
}

}  // namespace
}  // namespace lanefold::simplify
