// The rules of Turing, Hopper and Blackwell, and of `.reuse`, on hand-written text.
#include <gmock/gmock.h>

#include "sass/programs.h"

namespace lanefold::sass {
namespace {

const Options turing{.architecture = "sm_75"};
const Options hopper{.architecture = "sm_90a"};
const Options blackwell{.architecture = "sm_100a"};
const Options geforce{.architecture = "sm_120"};

const std::string fence = "WARPGROUP.ARRIVE";
const std::string all = "WARPGROUP.DEPBAR.LE gsb0, 0x0",
                  all_but_one = "WARPGROUP.DEPBAR.LE gsb0, 0x1";

TEST(Warpgroup, AProductOwnsItsRegistersUntilItsGroupIsWaitedFor) {
    const std::string open = "HGMMA.64x16x16.F32 R24, gdesc[UR4], R24", product = open + ", gsb0";
    const std::string other = "HGMMA.64x16x16.F16 R32, R40, gdesc[UR4], R32, gsb0";
    EXPECT_EQ(hazards({open, product, all, "MOV R0, R31"}, hopper), "");
    EXPECT_EQ(hazards({product, "MOV R0, R32", "MOV R0, R31"}, hopper), "busy-accumulator R31 1>3");
    EXPECT_EQ(hazards({product, "MOV R24, RZ"}, hopper), "busy-accumulator R24 1>2");
    EXPECT_EQ(hazards({open, all, "MOV R0, R24"}, hopper), "busy-accumulator R24 1>3");
    EXPECT_EQ(hazards({product, "@P0 " + all, "MOV R0, R24"}, hopper), "busy-accumulator R24 1>3");
    EXPECT_EQ(
        hazards({product, other, all_but_one, "MOV R0, R24", "MOV R0, R36", "MOV R0, R35"}, hopper),
        "busy-accumulator R35 2>6");
    EXPECT_EQ(hazards({other, "MOV R0, R43", "MOV R43, RZ"}, hopper), "busy-accumulator R43 1>3");
    EXPECT_EQ(hazards({product, "HGMMA.64x8x16.F32 R24, gdesc[UR4], R24"}, hopper),
              "busy-accumulator R24 1>2");
    EXPECT_EQ(hazards({product, "HGMMA.64x8x16.F32 R40, R24, gdesc[UR4], R40"}, hopper),
              "busy-accumulator R24 1>2");
}

TEST(Warpgroup, RegistersReachAProductThroughAFence) {
    const std::string product = "HGMMA.64x8x16.F32 R24, gdesc[UR4], R24, gsb0";
    EXPECT_EQ(hazards({"MOV R27, RZ", fence, product}, hopper), "");
    EXPECT_EQ(hazards({fence, "MOV R27, RZ", product}, hopper), "missing-fence R27 2>3");
    EXPECT_EQ(hazards({fence, "top:", product, all, "FADD R24, R24, R0", "@P0 BRA top"}, hopper),
              "missing-fence R24 4>2");
}

TEST(Bulk, UniformOperandsAreReadLate) {
    const std::string load = "r0 | UTMALDG.2D [UR4], [UR12]";
    EXPECT_EQ(hazards({load, "UMOV UR8, URZ", "UMOV UR7, URZ"}, hopper),
              "write-after-read UR7 1>3");
    EXPECT_EQ(hazards({load, "b0 | UMOV UR7, URZ"}, hopper), "");
    EXPECT_EQ(
        hazards({"r0 | UTCHMMA gdesc[UR8], gdesc[UR70], tmem[UR6], tmem[UR4], idesc[UR5], UP0",
                 "UMOV UR71, URZ"},
                blackwell),
        "write-after-read UR71 1>2");
    EXPECT_EQ(hazards({"UMOV UR71, URZ"}, hopper), "unknown register UR71 at 0x0000");
}

TEST(Bulk, ResultsNeedASignal) {
    const std::string load = "UBLKCP.S.G [UR4], [UR6], UR8", read = "LDS R0, [RZ]";
    const std::string test = "w0 | SYNCS.PHASECHK.TRANS64.TRYWAIT P0, [UR5], RZ";
    EXPECT_EQ(hazards({load, read}, hopper), "async-copy  1>2");
    EXPECT_EQ(hazards({load, "top:", test, "b0 | @!P0 BRA top", read}, hopper), "");
    EXPECT_EQ(hazards({test, "@!P0 EXIT"}, hopper), "read-after-write P0 1>2");

    const std::string product =
        "UTCHMMA tmem[UR7], gdesc[UR8], tmem[UR6], tmem[UR4], idesc[UR5], UP0";
    const std::string fetch = "w1 | LDTM.x4 R4, tmem[UR6]", store = "STTM.x4 tmem[UR7], R8";
    EXPECT_EQ(hazards({product, fetch}, blackwell), "tensor-memory  1>2");
    EXPECT_EQ(hazards({product, "UTCBAR [UR5], URZ", test, fetch}, blackwell), "");
    EXPECT_EQ(hazards({store, product}, blackwell), "tensor-memory  1>2");
    EXPECT_EQ(hazards({store, "FENCE.VIEW.ASYNC.T", product}, blackwell), "");
    EXPECT_EQ(hazards({fetch, "MOV R0, R8", "MOV R0, R7"}, blackwell), "read-after-write R7 1>3");
}

TEST(Architectures, EachHasItsOwnLatencies) {
    struct Case {
        const char* producer;
        const char* consumer;
        int cycles;
        Options options;
    };
    const Case cases[] = {
        {"ISETP.EQ.AND P0, PT, R0, RZ, PT", "@P0 EXIT", 12, turing},
        {"MOV R0, RZ", "STS [RZ], R0", 8, turing},
        {"HMMA.1688.F32 R0, R4, R8, R0", "FADD R9, R3, R3", 14, turing},
        {"ELECT P0, URZ, PT", "SEL R0, R1, R2, P0", 13, hopper},
        {"DADD R0, R2, R4", "DADD R6, R0, R0", 8, blackwell},
        {"FFMA2 R0, R2.F32x2.HI_LO, R4.F32, RZ", "MOV R6, R1", 5, blackwell},
        {"IADD.64 R0, R2, R4", "LDS R6, [R1]", 6, geforce},
        {"ISETP.EQ.U64.AND P0, PT, R0, R2, PT", "@P0 EXIT", 14, geforce},
    };
    for (const auto& [producer, consumer, cycles, options] : cases) {
        EXPECT_EQ(hazards({fmt::format("s{} | {}", cycles, producer), consumer}, options), "")
            << producer;
        EXPECT_THAT(hazards({fmt::format("s{} | {}", cycles - 1, producer), consumer}, options),
                    testing::EndsWith(" 1>2"))
            << producer;
    }
    EXPECT_EQ(hazards({"DADD R0, R2, R4", "MOV R6, R0"}, geforce), "read-after-write R0 1>2");
    const Lines shares = {"STS [RZ], R0", "BAR.SYNC 0x0", "MOV R0, RZ"};
    EXPECT_EQ(hazards(shares, turing), "");
    EXPECT_EQ(hazards(shares), "write-after-read R0 1>3");
}

TEST(Reuse, AKeptValueMustNotGoStale) {
    EXPECT_EQ(hazards({"k s6 | FMUL R1, R0.reuse, R2", "FMUL R3, R0, R2"}), "");
    EXPECT_EQ(hazards({"k s6 | FMUL R0, R0.reuse, R2", "FMUL R3, R0, R2"}), "reuse R0 1>2");
    EXPECT_EQ(hazards({"k s6 | FMUL R0, R0.reuse, R2", "FMUL R3, R2, R0"}), "");
    EXPECT_EQ(hazards({"k s6 | FMUL R1, |R0|.reuse, R2", "MOV R0, R5", "FMUL R3, R0, R2"}),
              "reuse R0 1>3");
    // FADD has its second source in slot C.
    EXPECT_EQ(hazards({"k s6 | FADD R0, R2, R0.reuse", "FFMA R3, R2, R2, R0"}), "reuse R0 1>2");
    // A pair of literal halves fills one slot.
    EXPECT_EQ(hazards({"k s6 | HFMA2 R0, R2, 1, 1, R0.reuse", "FFMA R3, R2, R2, R0"}),
              "reuse R0 1>2");
    EXPECT_EQ(hazards({"k s6 | HFMA2 R0, R2, 1, 1, R0.reuse", "HADD2 R3, R2, R4",
                       "HFMA2 R5, R2, 1, 1, R0"}),
              "");
    EXPECT_EQ(hazards({"s6 | FMUL R1, R0.reuse, R2"}), "reuse R0 1>1");

    const std::string next = "[----:B------:R-:W-:-:S05] FMUL R3, R0, R2 ;\n";
    const std::string coded = "[R---:B------:R-:W-:-:S05] FMUL R0, R0, R2 ;\n" + next;
    EXPECT_FALSE(check_text(coded).clean());
    EXPECT_EQ(fix_text(coded), "[----:B------:R-:W-:-:S05] FMUL R0, R0, R2 ;\n" + next);
    EXPECT_EQ(fix_text(program({"k s6 | FMUL R0, R0.reuse, R2"}) + next),
              program({"k s6 | FMUL R0, R0, R2"}) + next);
}

}  // namespace
}  // namespace lanefold::sass
