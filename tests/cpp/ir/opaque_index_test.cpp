// Version 2 of IR text, where an index is opaque, and the way there from version 1.
#include <fmt/core.h>
#include <gmock/gmock.h>

#include <fstream>
#include <random>
#include <sstream>

#include "ir/interpreter.h"
#include "ir/text.h"
#include "lanefold/affine.h"
#include "simplify/passes.h"

namespace lanefold {
namespace {

using testing::HasSubstr;
using testing::Not;
using testing::StartsWith;
using testing::ThrowsMessage;

// `expression` stands in a loop over %k, beside the naturals %n and %m and the index %x.
std::string kernel_text(int version, const std::string& expression) {
    return fmt::format(R"(lanefold ir {}
kernel k(%n: i64 within [1, 1000], %m: i64 within [1, 1000]) {{
  %x = affine.lit(%n)
  %sum: i64 = for %k: index in range(-3:index, affine.lit(%m)) with (%t: i64 = 0) {{
    yield add(mul(%t, 31), cast<i64>({}))
  }}
  yield %sum
}})",
                       version, expression);
}

std::vector<uint64_t> results_of(const ir::Kernel& kernel) {
    std::vector<uint64_t> all;
    for (const std::array<uint64_t, 2> arguments : {std::array<uint64_t, 2>{1, 1}, {3, 5}, {7, 4}})
        all.push_back(ir::interpret(kernel, arguments).results.at(0));
    return all;
}

// Gives the text of version 2, which must mean the same and print as itself.
std::string migrated(const ir::Kernel& kernel) {
    std::string text = ir::print(kernel);
    EXPECT_THAT(text, StartsWith("lanefold ir 2\n"));
    const ir::Kernel reread = ir::parse(text);
    EXPECT_EQ(results_of(reread), results_of(kernel)) << text;
    EXPECT_EQ(ir::print(reread), text);
    return text;
}

TEST(OpaqueIndex, OnlyTheFormsTakeOrMakeOne) {
    for (const char* expression :
         {"mul(affine.lit(%n), affine.lit(%m))", "xor(affine.lit(%n), affine.lit(%m))",
          "mul(%k, %k)", "add(%k, %x)", "neg(%k)", "shl(%k, 1:index)", "min(%k, %x)", "abs(%k)",
          "floordiv(%x, %k)", "lt(%k, %x)", "select(lt(%n, %m), %k, %x)", "cast<index>(%t)",
          "bitcast<index>(%n)", "bitcast<u64>(%k)", "pow_int(%n, %k)",
          "extract<0>(splat<indexx4>(%k))", "extract<1>(cast<i64x2>(3:indexx2))",
          "affine.semimul(%k, cast<i64>(%x))", "affine.lit(cast<i64>(affine.mul(%x, 2)))"}) {
        EXPECT_THAT([&] { ir::parse(kernel_text(2, expression)); },
                    ThrowsMessage<ir::SyntaxError>(AllOf(StartsWith("5:"), HasSubstr("ind"))))
            << expression;
        migrated(ir::parse(kernel_text(1, expression)));
    }
    EXPECT_THAT([] { ir::parse("lanefold ir 2 kernel k(%p: ptr) { %a = array<index>(%p) }"); },
                ThrowsMessage<ir::SyntaxError>(HasSubstr("array cannot make an index")));
}

TEST(OpaqueIndex, WhatIsAffineKeepsItsIndices) {
    const std::pair<const char*, const char*> cases[] = {
        {"mul(%x, %k)", "affine.semimul(%k, %n)"},
        {"mul(%k, -3:index)", "affine.neg(affine.mul(%k, 3))"},
        {"mod(%k, mul(%x, 2:index))", "affine.rem(%k, mul(%n, 2))"},
        {"lt(%k, 2:index)", "lt(cast<i64>(%k), 2)"},
    };
    for (const auto& [old, now] : cases)
        EXPECT_THAT(migrated(ir::parse(kernel_text(1, old))), HasSubstr(now));
    EXPECT_THAT(migrated(ir::parse(kernel_text(1, "mul(%k, %k)"))), Not(HasSubstr("index")));
}

std::string random_index(std::mt19937& random, int depth) {
    constexpr const char* leaves[] = {
        "%k",       "%k",      "%x",      "affine.lit(%m)",         "3:index",
        "-2:index", "0:index", "1:index", "cast<index>(sub(%n, 4))"};
    constexpr const char* operations[] = {"add",      "sub", "mul", "mul",
                                          "floordiv", "mod", "add", "max"};
    if (depth == 0 || random() % 4 == 0) return leaves[random() % std::size(leaves)];
    const char* operation = operations[random() % std::size(operations)];
    const std::string left = random_index(random, depth - 1);
    return fmt::format("{}({}, {})", operation, left, random_index(random, depth - 1));
}

TEST(OpaqueIndex, RandomArithmeticMigratesBeforeAndAfterPasses) {
    std::mt19937 random(1);
    for (int round = 0; round < 500; ++round) {
        ir::Kernel kernel = ir::parse(kernel_text(1, random_index(random, 3)));
        migrated(kernel);
        simplify::simplify(kernel, {});
        migrated(kernel);
    }
}

ir::Kernel stored(const std::string& name) {
    std::stringstream text;
    text << std::ifstream("../../stored/0.1.0/" + name).rdbuf();
    return ir::parse(text.str());
}

TEST(OpaqueIndex, StoredTextKeepsItsMeaning) {
    // As Python computes the two sums.
    const std::vector<uint64_t> forms{0, uint64_t(-50), uint64_t(-338)};
    for (const char* name : {"forms.ir", "forms.simplified.ir", "forms.while.ir"})
        EXPECT_EQ(results_of(ir::parse(migrated(stored(name)))), forms) << name;
    EXPECT_THAT(migrated(stored("forms.simplified.ir")), HasSubstr("for %k: index"));
    EXPECT_THAT(results_of(ir::parse(migrated(stored("arithmetic.ir")))),
                testing::ElementsAre(0, 74, 166));
}

template <class Number>
constexpr bool multiplies = requires(Number x) { x * x; };
static_assert(multiplies<affine::Value> && !multiplies<affine::Index>);

TEST(OpaqueIndex, TheBuilderTakesNoIndexForANatural) {
    affine::Builder b("k");
    const affine::Index i = b.lit(b.natural("i"));
    const affine::Value j = b.convert(affine::Type::I64, b.lit(b.natural("j")));
    const auto is_refused = ThrowsMessage<affine::Error>(HasSubstr("computed from an index"));
    EXPECT_THAT([&] { b.semimul(i, j); }, is_refused);
    EXPECT_THAT([&] { b.lit(j * j); }, is_refused);
    EXPECT_THAT([&] { b.rem(i, j); }, is_refused);
}

}  // namespace
}  // namespace lanefold
