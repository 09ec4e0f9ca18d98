// Pipelines through shared memory, in hand-written text.
#include <gmock/gmock.h>

#include "sass/programs.h"

namespace lanefold::sass {
namespace {

using testing::HasSubstr;
using testing::StartsWith;

const Options hopper_with_stages{.architecture = "sm_90a"};
const std::string commit = "w0 | LDGDEPBAR", sync = "BAR.SYNC 0x0";

std::string wait(int left) { return fmt::format("DEPBAR.LE SB0, {:#x}", left); }
std::string wait_for_products(int left) {
    return fmt::format("WARPGROUP.DEPBAR.LE gsb0, {:#x}", left);
}

// R0 is 16 times the thread's index, and a stage has 0x800 bytes.
const Lines setup = {"w1 | S2R R0, SR_TID.X", "b1 | IMAD.SHL.U32 R0, R0, 0x10, RZ", "UMOV UR4, URZ",
                     "UMOV UR5, URZ", "MOV R1, c[0x0][0x160]"};
const Lines again = {"IADD3 R1, R1, -0x1, RZ", "ISETP.GT.AND P0, PT, R1, RZ, PT", "@P0 BRA top"};

Lines advance(const char* stage, int stages) {
    return {fmt::format("UIADD3 {0}, {0}, 0x800, URZ", stage),
            fmt::format("UISETP.NE.AND UP0, UPT, {}, {:#x}, UPT", stage, stages * 0x800),
            fmt::format("USEL {0}, {0}, URZ, UP0", stage)};
}

Lines fetch(int stages) {
    return Lines{"LDGSTS.E.128 [R0+UR4], [R2.64]", commit} + advance("UR4", stages);
}

Lines prologue(int stages, int ahead) {
    Lines lines = setup;
    for (int stage = 0; stage < ahead; ++stage) lines = lines + fetch(stages);
    return lines;
}

TEST(Copies, AReadNeedsItsCopyToHaveFinished) {
    const std::string copy = "LDGSTS.E [R0], [R2.64]", read = "LDS R4, [R5]";
    EXPECT_EQ(hazards({copy, commit, wait(0), read}), "");
    EXPECT_EQ(hazards({copy, commit, sync, read}), "async-copy SB0 1>4");
    EXPECT_EQ(hazards({copy, wait(0), read}), "async-copy  1>3");
    EXPECT_EQ(hazards({copy, commit, wait(1), read}), "async-copy SB0 1>4");
    EXPECT_EQ(hazards({copy, commit, "LDGSTS.E [R1], [R2.64]", commit, wait(1), "LDS R4, [R1]"}),
              "async-copy SB0 3>6");
}

TEST(Copies, WhatCannotBeDecidedIsNotClean) {
    const Lines two = {"LDGSTS.E [R0], [R2.64]", commit, "LDGSTS.E [R1], [R2.64]", commit, wait(1)};
    EXPECT_EQ(hazards(two + Lines{"LDS R4, [R5]"}),
              "the shared address at 0x0050 is not known, and work is in flight");
    // The size of a stage is a parameter.
    EXPECT_THAT(hazards(prologue(2, 1) + Lines{"IADD3 R6, R0, c[0x0][0x164], RZ",
                                               "LDGSTS.E.128 [R6], [R2.64]", commit, wait(1),
                                               "LDS R4, [R0]"}),
                HasSubstr("is not known"));
    // Only the threads of another row reach the read.
    EXPECT_THAT(hazards(prologue(2, 2) + Lines{wait(1), "w1 | S2R R6, SR_TID.Y",
                                               "b1 | ISETP.EQ.AND P0, PT, R6, RZ, PT", "@P0 EXIT",
                                               "LDS R4, [R0+0x800]"}),
                HasSubstr("could not all be followed"));
}

class Pipeline : public testing::TestWithParam<int> {};

TEST_P(Pipeline, EveryLoosenedWaitForCopiesIsCaught) {
    const int stages = GetParam();
    // It reads what the thread at the other end of the block has copied.
    const Lines read =
        Lines{"LOP3.LUT R6, R0, 0x7f0, RZ, 0x3c, !PT", "w2 | LDS R4, [R6+UR5]", "b2 | NOP"} +
        advance("UR5", stages);
    auto waits_first = [&](int left) {
        return hazards(prologue(stages, stages - 1) + Lines{"top:", wait(left), sync} +
                       fetch(stages) + read + again);
    };
    EXPECT_EQ(waits_first(stages - 2), "");
    EXPECT_THAT(waits_first(stages - 1), StartsWith("async-copy"));

    // The first stage is read before the loop, so the loop's wait always finds something finished.
    auto reads_ahead = [&](int first, int later) {
        return hazards(prologue(stages, stages - 1) + Lines{wait(first), sync} + read +
                       Lines{"top:"} + fetch(stages) + Lines{wait(later), sync} + read + again);
    };
    EXPECT_EQ(reads_ahead(stages - 2, stages - 2), "");
    EXPECT_THAT(reads_ahead(stages - 1, stages - 2), StartsWith("async-copy"));
    EXPECT_THAT(reads_ahead(stages - 2, stages - 1), StartsWith("async-copy"));

    // With a stage too few, the wait is right and the copy lands on what is being read.
    EXPECT_THAT(hazards(prologue(stages, stages - 1) + Lines{"top:", wait(stages - 2), sync} +
                        fetch(stages) + fetch(stages) + read + again),
                StartsWith("async-copy"));
}

const Lines multiply = {"USHF.R.U32.HI UR8, URZ, 0x4, UR5", "UIADD3 UR10, UR8, 0x40, URZ",
                        "WARPGROUP.ARRIVE", "HGMMA.64x8x16.F32 R24, gdesc[UR8], R24, gsb0"};

TEST_P(Pipeline, EveryLoosenedWaitForProductsIsCaught) {
    const int stages = GetParam();
    const int busy = stages > 2 ? 1 : 0, ahead = stages - 1 - busy;
    auto refills = [&](int copies, int products, int last) {
        return hazards(prologue(stages, ahead) + Lines{"top:", wait(copies), sync} + fetch(stages) +
                           multiply + advance("UR5", stages) + Lines{wait_for_products(products)} +
                           again + Lines{wait_for_products(last), "MOV R4, R27"},
                       hopper_with_stages);
    };
    EXPECT_EQ(refills(ahead - 1, busy, 0), "");
    EXPECT_THAT(refills(ahead, busy, 0), StartsWith("async-copy"));
    EXPECT_THAT(refills(ahead - 1, busy + 1, 0), StartsWith("busy-stage"));
    if (busy > 0) EXPECT_THAT(refills(ahead - 1, busy, 1), StartsWith("busy-accumulator R27"));

    auto hands_back = [&](int left) {
        const Lines step = multiply + advance("UR5", stages);
        return hazards(
            setup + step + Lines{"top:"} + step +
                Lines{wait_for_products(left), "SYNCS.ARRIVE.TRANS64.A1T0 RZ, [UR6], RZ"} + again +
                Lines{wait_for_products(0)},
            hopper_with_stages);
    };
    EXPECT_EQ(hands_back(1), "");
    EXPECT_THAT(hands_back(2), StartsWith("busy-stage"));
}

INSTANTIATE_TEST_SUITE_P(Stages, Pipeline, testing::Range(2, 6));

TEST(Copies, BranchesOnOneCountAgree) {
    // If there is a second tile it is fetched, and the wait may leave it in flight.
    auto with_limit = [](int limit) {
        return hazards(prologue(2, 1) +
                       Lines{"ISETP.GT.AND P0, PT, R1, 0x1, PT", "@!P0 BRA fetched"} + fetch(2) +
                       Lines{"fetched:", "IADD3 R6, R1, -0x1, RZ",
                             fmt::format("ISETP.GE.AND P1, PT, R6, {:#x}, PT", limit),
                             "@P1 " + wait(1), "@!P1 " + wait(0), "LDS R4, [R0]"});
    };
    EXPECT_EQ(with_limit(1), "");
    EXPECT_THAT(with_limit(0), StartsWith("async-copy"));
}

TEST(Copies, OtherWarpsAreFollowedWhereTheFirstDoesNotGo) {
    auto reads = [](const char* address) {
        return hazards(prologue(2, 2) + Lines{wait(1), sync, "ISETP.LT.AND P0, PT, R0, 0x400, PT",
                                              "@P0 EXIT", fmt::format("LDS R4, [{}]", address)});
    };
    EXPECT_EQ(reads("R0+-0x400"), "");
    EXPECT_THAT(reads("R0+0x400"), StartsWith("async-copy"));
}

}  // namespace
}  // namespace lanefold::sass
