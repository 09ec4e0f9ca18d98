// Choosing kernels, partial repairs, tightening, and the figures for loops.
#include <gmock/gmock.h>

#include "sass/programs.h"

namespace lanefold::sass {
namespace {

using testing::HasSubstr;

std::string section(const std::string& name, const Lines& lines) {
    return ".section .text." + name + '\n' + program(lines);
}

const Lines racy = {"w0 | LDS R0, [RZ]", "MOV R1, R0", "EXIT"};
const Lines safe = {"w0 | LDS R0, [RZ]", "b0 | MOV R1, R0", "EXIT"};

TEST(Kernel, PicksByTheWholeName) {
    const std::string text =
        section("gemm", racy) + section("gemm_tail", racy) + section("copy", safe);
    EXPECT_EQ(check_text(text, {.kernel = "gemm"}).kernels.size(), 1);
    EXPECT_EQ(check_text(text, {.kernel = "gemm*"}).kernels.size(), 2);
    EXPECT_TRUE(check_text(text, {.kernel = "c?py"}).clean());
    EXPECT_EQ(show_text(text, {.kernel = "copy"}), show_text(section("copy", safe)));
    EXPECT_EQ(fix_text(text, {.kernel = "*tail"}),
              section("gemm", racy) + section("gemm_tail", safe) + section("copy", safe));
    EXPECT_THAT([&] { check_text(text, {.kernel = "tail"}); },
                testing::ThrowsMessage<Error>(HasSubstr("no kernel whose whole name fits 'tail'")));
}

TEST(Fix, RepairsWhatItCanAndNamesTheRest) {
    const std::string tight =
        section("tight", racy + Lines{"HMMA.16816.F32 R4, R8, R12, R4", "MOV R1, R4"});
    const std::string foreign = section("foreign", {"FROB R0"});
    const Lines murky = {"STS [R7], RZ", "LDGSTS.E [R6], [R2.64]"};
    try {
        fix_text(tight + section("plain", racy) + foreign + section("murky", murky + racy));
        ADD_FAILURE() << "nothing was left";
    } catch (const CannotFix& error) {
        EXPECT_EQ(error.text,
                  tight + section("plain", safe) + foreign + section("murky", murky + safe));
        EXPECT_EQ(error.changed, 2);
        ASSERT_EQ(error.left.size(), 3);
        EXPECT_EQ(error.left[0].name, "tight");
        EXPECT_THAT(error.left[0].reason, HasSubstr("insert a NOP"));
        EXPECT_THAT(error.left[1].reason, HasSubstr("unknown opcode FROB"));
        EXPECT_THAT(error.left[2].reason, HasSubstr("cannot be checked in full"));
    }
}

TEST(Tighten, KeepsWhatTheRulesNeedAndACycleMore) {
    const std::string padded =
        program({"w0 | LDS R0, [RZ]", "b012345 | MOV R1, RZ", "b012345 | FADD R2, R0, R0",
                 "b012345 | FADD R3, R2, R2", "b012345 | EXIT"});
    EXPECT_EQ(fix_text(padded), padded);
    const std::string tight =
        program({"w0 s1 | LDS R0, [RZ]", "s1 | MOV R1, RZ", "b0 s5 | FADD R2, R0, R0",
                 "s1 | FADD R3, R2, R2", "s5 | EXIT"});
    EXPECT_EQ(fix_text(padded, {.tighten = true}), tight);
    EXPECT_EQ(fix_text(tight, {.tighten = true}), tight);
}

TEST(Tighten, KeepsWhatOtherThreadsMayRelyOn) {
    // Past the BAR, another thread may overwrite what the load reads.
    EXPECT_EQ(
        fix_text(program({"w0 | LDS R0, [RZ]", "b0 | NOP", "BAR.SYNC 0x0", "MOV R1, R0"}),
                 {.tighten = true}),
        program({"w0 s1 | LDS R0, [RZ]", "s1 | NOP", "b0 | BAR.SYNC 0x0", "s1 | MOV R1, R0"}));
    const std::string fenced = program({"w0 | FENCE.VIEW.ASYNC.S", "b0 s1 | STS [RZ], RZ"});
    EXPECT_EQ(fix_text(fenced, {.architecture = "sm_90", .tighten = true}), fenced);
}

TEST(Show, GivesEachLoopsCyclesAndLongestChain) {
    const std::string text =
        program({"outer:", "s2 w0 | LDS R0, [R8]", "inner:", "b0 s4 | FADD R1, R1, R0",
                 "s5 | @P1 BRA skip", "s5 | FMUL R2, R1, R1", "s3 | IADD3 R3, R2, R2, RZ",
                 "skip:", "s5 | @P0 BRA inner", "s7 | @P2 BRA outer", "EXIT", "end:", "BRA end"});
    const std::string listing = show_text(text);
    EXPECT_THAT(listing,
                HasSubstr("outer:\n           // loop to 0x0060: at least 23 cycles an iteration\n"
                          "           // longest chain: 9 cycles and 1 wait, through 0x0000 0x0010 "
                          "0x0030 0x0040\n"));
    EXPECT_THAT(listing,
                HasSubstr("inner:\n           // loop to 0x0050: at least 14 cycles an iteration\n"
                          "           // longest chain: 9 cycles, through 0x0010 0x0030 0x0040\n"));
    EXPECT_THAT(listing, HasSubstr("end:\n/*"));
    EXPECT_EQ(show_text(listing), listing);
    EXPECT_THAT(
        show_text(text, {}, Format::Json),
        HasSubstr(
            R"({"first":16,"last":80,"least_cycles":14,"chain_cycles":9,"chain_waits":0,"chain":[16,48,64]})"));
}

}  // namespace
}  // namespace lanefold::sass
