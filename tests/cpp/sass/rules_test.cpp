// The rules, the reader and the repairs, on hand-written text. Nothing here needs NVIDIA's tools.
#include <fmt/core.h>
#include <gmock/gmock.h>

#include "sass/programs.h"

namespace lanefold::sass {
namespace {

using testing::HasSubstr;
using testing::Not;
using testing::ThrowsMessage;
size_t strict(const Lines& lines) {
    return check_text(program(lines), {.strict = true}).kernels.at(0).first_hazard().value();
}

const Options plain_hopper{.architecture = "sm_90"};

TEST(Strict, CatchesLoadsThatReadZerosOnHardware) {
    // One step of a linear model, whose three loads were used with no wait.
    auto step = [](const std::string& waits) {
        return Lines{"w0 | LDG.E R0, [R10.64]", "w1 | LDG.E R1, [R12.64]",
                     "w2 | LDG.E R2, [R14.64]", waits + " | FFMA R3, R0, R1, -R2",
                     "STG.E [R16.64], R3",      "EXIT"};
    };
    EXPECT_EQ(strict(step("")), 4);
    EXPECT_EQ(strict(step("b01")), 4);
    EXPECT_EQ(strict(step("b012")), 0);
    EXPECT_EQ(hazards(step("b01")), "read-after-write R2 3>4");
}

TEST(Strict, CatchesFourStoresThatSharedAReadBarrierOnHardware) {
    auto stores = [](const std::string& waits) {
        return Lines{"r5 | STG.E [R10.64], R0", waits + " r5 | STG.E [R12.64], R1",
                     waits + " r5 | STG.E [R14.64], R2", waits + " r5 | STG.E [R16.64], R3"};
    };
    EXPECT_EQ(strict(stores("")), 2);
    EXPECT_EQ(strict(stores("b5")), 0);
    EXPECT_EQ(hazards(stores("")), "");
}

TEST(Strict, AWriteBarrierDoesNotProtectAnAddress) {
    const Lines code = {"w0 | LDG.E R0, [R2.64]", "b0 | MOV R3, RZ"};
    EXPECT_EQ(strict(code), 2);
    EXPECT_EQ(hazards(code), "");
    EXPECT_EQ(strict({"r1 w0 | LDG.E R0, [R2.64]", "b1 | MOV R3, RZ"}), 0);
}

TEST(Strict, BarrierPass) {
    EXPECT_EQ(strict({"S2R R0, SR_TID.X", "b012345 | NOP", "b012345 | MOV R1, R0"}),
              3);                                                   // no mask names it
    EXPECT_EQ(strict({"w6 | S2R R0, SR_TID.X", "MOV R1, R0"}), 0);  // untracked
    EXPECT_EQ(strict({"w0 | S2R R0, SR_TID.X", "MOV R0, RZ"}), 2);
    EXPECT_EQ(strict({"w0 | LDS RZ, [RZ]", "MOV RZ, RZ"}), 0);
    EXPECT_EQ(strict({"r0 | STS [RZ], RZ", "r0 | STS [R0], R1", "r0 | STS [RZ], RZ"}),
              0);  // RZ takes no token
    EXPECT_EQ(strict({"w0 | MOV R0, RZ", "MOV R1, R0"}),
              2);  // a declared barrier counts on any instruction
    EXPECT_EQ(strict({"r0 | MOV R0, R1", "MOV R1, RZ"}), 2);
    EXPECT_EQ(strict({"w0 | @P0 S2R R0, SR_TID.X", "@!P0 MOV R0, RZ"}), 2);
    EXPECT_EQ(strict({"w0 | S2R R0, SR_TID.X", "@!PT MOV R1, R0"}), 2);
    EXPECT_EQ(strict({"w0 | S2R R0, SR_TID.X", "DEPBAR.LE SB0, 0x0", "MOV R1, R0"}), 3);
    EXPECT_EQ(strict({"w0 | S2R R0, SR_TID.X", "EXIT", "MOV R1, R0"}), 3);
}

TEST(Strict, PairsAndQuads) {
    EXPECT_EQ(strict({"w0 | LDS.64 R4, [RZ]", "MOV R0, R6", "MOV R0, R5"}), 3);
    EXPECT_EQ(strict({"w0 | LDS.128 R4, [RZ]", "MOV R0, R8", "MOV R0, R7"}), 3);
    for (const int reg : {7, 9, 15}) {
        EXPECT_EQ(
            strict({fmt::format("w0 | LDS R{}, [RZ]", reg), "HMMA.16816.F32 R0, R4, R8, R12"}), 2);
    }
    EXPECT_EQ(strict({"w0 | LDS R10, [RZ]", "HMMA.16816.F32 R0, R4, R8, R12"}), 0);
}

TEST(Strict, MatrixProductsHaveVariableLatency) {
    const std::string product = "HMMA.16816.F32 R4, R8, R12, R4";
    EXPECT_EQ(strict({product, "NOP", "NOP", "FADD R0, R7, R7"}), 4);
    EXPECT_EQ(strict({"r1 w0 s2 | " + product, "b01 | FADD R0, R7, R7"}), 0);
    EXPECT_EQ(strict({"w0 | " + product, "b0 | MOV R8, RZ"}), 2);
}

TEST(Strict, LatencyPass) {
    EXPECT_EQ(strict({"s4 | FADD R0, R1, R2", "FADD R3, R0, R0"}), 0);
    EXPECT_EQ(strict({"s3 | FADD R0, R1, R2", "FADD R3, R0, R0"}), 2);
    EXPECT_EQ(strict({"s3 | FADD R0, R1, R2", "FADD R0, R1, R1"}), 2);
    EXPECT_EQ(strict({"s0 | FADD R0, R1, R2", "s2 | NOP", "FADD R3, R0, R0"}), 3);  // 0 counts as 1
    EXPECT_EQ(strict({"s0 | FADD R0, R1, R2", "s3 | NOP", "FADD R3, R0, R0"}), 0);
    EXPECT_EQ(strict({"s12 | ISETP.EQ.AND P0, PT, R0, RZ, PT", "@!P0 EXIT"}), 2);
    EXPECT_EQ(strict({"s13 | ISETP.EQ.AND P0, PT, R0, RZ, PT", "@!P0 EXIT"}), 0);
    EXPECT_EQ(strict({"w0 s1 | S2R R0, SR_TID.X", "b0 | NOP"}), 2);
    EXPECT_EQ(strict({"w0 s2 | S2R R0, SR_TID.X", "b0 | NOP"}), 0);
    EXPECT_EQ(strict({"NOP", "s5 | BAR.SYNC 0x0"}), 2);
    EXPECT_EQ(strict({"NOP", "s6 | BAR.SYNC 0x0", "EXIT", "end:", "s0 | BRA `(end)"}), 0);
    // The earlier of the two passes' hazards.
    EXPECT_EQ(strict({"s1 | MOV R0, RZ", "w0 | MUFU.RCP R1, R0", "MOV R2, R1"}), 2);
}

TEST(Waits, ResultsAndSources) {
    EXPECT_EQ(hazards({"w0 | LDG.E R0, [R2.64]", "b1 | MOV R1, R0", "MOV R5, R0"}),
              "read-after-write R0 1>2");
    EXPECT_EQ(hazards({"w0 | LDG.E R0, [R2.64]", "w1 | LDG.E R0, [R4.64]"}),
              "write-after-write R0 1>2");
    EXPECT_EQ(hazards({"r0 | STG.E [R2], R0", "MOV R3, RZ"}), "write-after-read R3 1>2");
    EXPECT_EQ(hazards({"r0 w1 | LDG.E R0, [R2.64]", "b0 | MOV R1, R0"}), "read-after-write R0 1>2");
    EXPECT_EQ(hazards({"w6 | S2R R0, SR_TID.X", "b012345 | MOV R1, R0"}),
              "read-after-write R0 1>2");
    EXPECT_EQ(hazards({"w0 | SHFL.UP P0, RZ, R1, 0x1, RZ", "@P0 EXIT"}), "read-after-write P0 1>2");
    EXPECT_EQ(hazards({"w0 | S2UR UR4, SR_CTAID.X", "MOV R0, UR4"}), "read-after-write UR4 1>2");
    EXPECT_EQ(
        hazards({"@P0 STS [UR4], RZ", "UMOV UR4, URZ", "PLOP3.LUT P0, PT, PT, PT, PT, 0x8, 0x0"}),
        "");
}

TEST(Waits, QueuesKeepTheirOrder) {
    EXPECT_EQ(hazards({"LDS R0, [RZ]", "w0 | LDS R1, [RZ]", "b0 | MOV R2, R0"}), "");
    EXPECT_EQ(hazards({"w1 | LDS R0, [RZ]", "w0 | LDS R1, [RZ]", "b0 | MOV R2, R0"}),
              "read-after-write R0 1>3");
    EXPECT_EQ(hazards({"LDG.E R0, [R4.64]", "w0 | LDG.E R1, [R4.64]", "b0 | MOV R2, R0"}),
              "read-after-write R0 1>3");
    EXPECT_EQ(hazards({"LDS R0, [RZ]", "w0 | MUFU.RCP R1, R4", "b0 | MOV R2, R0"}),
              "read-after-write R0 1>3");
    EXPECT_EQ(hazards({"STG.E [R2.64], R0", "r0 | STS [RZ], R1", "b0 | MOV R0, RZ"}), "");
    EXPECT_EQ(hazards({"STS [RZ], R0", "w0 | LDS R0, [RZ]", "w0 | LDS R0, [RZ]"}), "");
}

TEST(Waits, CountedWaits) {
    const std::string first = "w5 | TLD.SCR.LZ RZ, R0, R8, 0x0, 0x5a, 1D, 0x1";
    const std::string second = "w5 | TLD.SCR.LZ RZ, R1, R8, 0x0, 0x5a, 1D, 0x1";
    EXPECT_EQ(hazards({first, second, "DEPBAR.LE SB5, 0x1", "MOV R2, R0", "MOV R2, R1"}),
              "read-after-write R1 2>5");
    EXPECT_EQ(
        hazards({first, "w2 | S2R R1, SR_TID.X", "DEPBAR.LE SB5, 0x0, {2}", "FADD R2, R0, R1"}),
        "");
    EXPECT_EQ(hazards({"w5 | LDG.E R0, [R4.64]", "w5 | LDG.E R1, [R4.64]", "DEPBAR.LE SB5, 0x1",
                       "MOV R2, R0"}),
              "read-after-write R0 1>4");
}

TEST(Waits, OppositeGuardsConflictOnceThePredicateChanges) {
    const std::string load = "w0 | @P0 LDS R0, [RZ]";
    EXPECT_EQ(hazards({load, "@!P0 MOV R0, RZ"}), "");
    EXPECT_EQ(hazards({load, "@!P0 MOV R0, RZ", "MOV R1, R0"}), "read-after-write R0 1>3");
    EXPECT_EQ(hazards({load, "R2P PR, R9, 0x3", "@!P0 MOV R0, RZ"}), "write-after-write R0 1>3");
    EXPECT_EQ(hazards({load, "@!PT MOV R0, RZ"}), "");
}

TEST(Flow, FollowsBranchesAndLoops) {
    EXPECT_EQ(hazards({"w0 | LDS R0, [RZ]", "@P0 BRA `(join)", "b0 | NOP", "join:", "MOV R1, R0"}),
              "read-after-write R0 1>4");
    EXPECT_EQ(hazards({"top:", "MOV R1, R0", "w0 | LDS R0, [RZ]", "@P0 BRA 0x0"}),
              "read-after-write R0 2>1");
    EXPECT_EQ(hazards({"w0 | LDS R0, [RZ]", "BRA end", "MOV R1, R0", "end:", "EXIT"}), "");
    EXPECT_EQ(hazards({"w0 | LDS R0, [RZ]", "BRA P1, end", "MOV R1, R0", "end:", "EXIT"}),
              "read-after-write R0 1>3");
    EXPECT_EQ(hazards({"w0 | LDS R0, [RZ]", "BPT.TRAP 0x1", "MOV R1, R0"}), "");
    EXPECT_EQ(hazards({"w0 | LDS R0, [RZ]", "BRX R4 -0x20 (*\"BRANCH_TARGETS .L_a,.L_b\"*)",
                       ".L_a:", "EXIT", ".L_b:", "MOV R1, R0"}),
              "read-after-write R0 1>4");
    EXPECT_THAT(hazards({"BRX R4 -0x20"}), HasSubstr("does not give the targets"));
}

TEST(Flow, ACallReturnsToItsOwnCaller) {
    auto calls = [](const std::string& waits) {
        return Lines{"w0 | LDS R0, [RZ]",
                     "CALL.REL.NOINC `(f)",
                     waits + " | MOV R1, R0",
                     "CALL.REL.NOINC `(f)",
                     "MOV R1, R0",
                     "EXIT",
                     "f:",
                     "RET.REL.NODEC R4 0x0"};
    };
    EXPECT_EQ(hazards(calls("b0")), "");
    EXPECT_EQ(hazards(calls("")), "read-after-write R0 1>3");
    EXPECT_EQ(hazards({"CALL.REL.NOINC `(f)", "MOV R1, R0", "EXIT", "f:", "@P0 CALL.REL.NOINC `(f)",
                       "w0 | LDS R0, [RZ]", "RET.REL.NODEC R4 0x0"}),
              "read-after-write R0 5>2");
}

TEST(Flow, ACallThatSavesNoReturnAddressIsAJump) {
    auto after = [](const std::string& first) {
        return hazards({first, "CALL.REL.NOINC `(.L_f)", "MOV R1, R0", "EXIT",
                        ".L_f:", "w0 | LDS R0, [RZ]", "RET.REL.NODEC R4 0x0"});
    };
    EXPECT_EQ(after("MOV R4, 0x20"), "read-after-write R0 5>3");
    EXPECT_EQ(after("LEPC R4"), "read-after-write R0 5>3");
    EXPECT_EQ(after("NOP"), "read-after-write R0 5>6");
}

TEST(Flow, CodeOutsideTheKernelMayTouchAnything) {
    EXPECT_EQ(hazards({"w0 | LDS R0, [RZ]", "CALL.ABS.NOINC `(vprintf)"}),
              "read-after-write R0 1>2");
    EXPECT_EQ(hazards({"r0 | STS [RZ], R0", "RET.ABS.NODEC R20 0x0"}), "write-after-read R0 1>2");
    EXPECT_EQ(hazards({"s1 | MOV R4, RZ", "s5 | RET.ABS.NODEC R20 0x0"}), "short-stall R4 1>2");
    EXPECT_EQ(hazards({"s1 | MOV R4, RZ", "s6 | RET.ABS.NODEC R20 0x0"}), "");
}

TEST(Stalls, EachPairNeedsExactlyItsLatency) {
    struct Case {
        const char* producer;
        const char* consumer;
        int cycles;
        Options options;
    };
    const Case cases[] = {
        {"FADD R0, R1, R2", "FMUL R3, R0, R0", 4},
        {"IADD3 R0, R1, R2, RZ", "FMUL R3, R0, R0", 5},
        {"IMAD.WIDE R0, R4, R5, R6", "IMAD.WIDE R8, R1, R5, R6", 6},
        {"IMAD.WIDE R0, R4, R5, R6", "IADD3 R8, R0, R5, RZ", 5},
        {"IMAD.WIDE R0, R4, R5, R6", "IADD3 R8, R0, R5, RZ", 3, plain_hopper},
        {"CS2R R0, SRZ", "MOV R2, R1", 6},
        {"DADD R0, R2, R4", "DADD R6, R0, R0", 8, plain_hopper},
        {"w0 | DADD R0, R2, R4", "b0 | MOV R6, R1", 10},
        {"w0 | DMUL R0, R2, R4", "b0 | CS2R R0, SRZ", 4},
        {"HMMA.16816.F32 R0, R4, R8, R0", "MOV R9, RZ", 7},
        {"IADD3 R0, P1, R2, R3, RZ", "IADD3.X R4, RZ, RZ, RZ, P1, !PT", 4},
        {"ISETP.EQ.AND P0, PT, R0, RZ, PT", "@P0 MOV R1, RZ", 13},
        {"UIADD3 UR4, UR5, 0x1, URZ", "LDS R0, [UR4]", 9},
        {"MOV R0, RZ", "LDS R0, [RZ]", 6},
        {"UIADD3 UR4, UR5, 0x1, URZ", "UMOV UR5, URZ", 3},
        {"w0 | S2R R0, SR_TID.X", "b0 | NOP", 2},
        {"BAR.SYNC 0x0", "LDS R0, [RZ]", 6},
    };
    for (const auto& [producer, consumer, cycles, options] : cases) {
        const char* bar =
            std::string_view(producer).find('|') == std::string_view::npos ? "| " : "";
        EXPECT_EQ(hazards({fmt::format("s{} {}{}", cycles, bar, producer), consumer}, options), "")
            << producer;
        EXPECT_THAT(
            hazards({fmt::format("s{} {}{}", cycles - 1, bar, producer), consumer}, options),
            testing::EndsWith(" 1>2"))
            << producer;
    }
}

TEST(Stalls, TheShortestPathCounts) {
    const std::string compare = "s1 | ISETP.EQ.AND P0, PT, R0, RZ, PT";
    EXPECT_EQ(hazards({compare, "s5 | @P1 BRA end", "NOP", "end:", "@P0 EXIT"}),
              "short-stall P0 1>4");
    EXPECT_EQ(hazards({compare, "s12 | @P1 BRA end", "NOP", "end:", "@P0 EXIT"}), "");
    EXPECT_EQ(hazards({compare, "s0 | ERRBAR", "@P0 EXIT"}), "");
    EXPECT_EQ(hazards({"s1 | ERRBAR", "s4 | EXIT"}), "minimum-stall  1>1, minimum-stall  2>2");
}

TEST(Reading, WhatIsNotUnderstoodIsNotClean) {
    EXPECT_EQ(hazards({"NOP", "FROB R0, R1"}), "unknown opcode FROB at 0x0010");
    EXPECT_EQ(hazards({"LDS.u64 R0, [RZ]"}), "unknown modifier .u64 of LDS at 0x0000");
    EXPECT_EQ(hazards({"FADD.64 R0, R2, R4"}), "unknown modifier .64 of FADD at 0x0000");
    EXPECT_EQ(hazards({"LDS.64.128 R0, [RZ]"}), "unknown form of LDS.64.128 at 0x0000");
    EXPECT_EQ(hazards({"LDG.E R0, [R2.u64]"}), "unknown operand suffix .u64 at 0x0000");
    EXPECT_EQ(hazards({"MOV R0, R2.64"}), "unknown form of MOV at 0x0000");
    EXPECT_EQ(hazards({"MOV R0, r1"}), "unknown operand r1 at 0x0000");
    EXPECT_EQ(hazards({"MOV R0, R256"}), "unknown register R256 at 0x0000");
    EXPECT_EQ(hazards({"HMMA.999.F32 R0, R4, R8, R0"}), "unknown form of HMMA.999.F32 at 0x0000");
    for (const char* heading :
         {".target sm_70\n", "\t.__elf_flags 0x460546\n", ".headerflags @\"EF_CUDA_SM70\"\n"}) {
        const Report report = check_text(heading + program({"EXIT"}));
        EXPECT_FALSE(report.clean());
        EXPECT_EQ(report.kernels[0].first_hazard(), std::nullopt);
        EXPECT_THAT(report.text(), AllOf(HasSubstr("not checked: unsupported architecture sm_70"),
                                         Not(HasSubstr("clean"))));
    }
}

TEST(Reading, BadTextNamesItsLine) {
    const std::string good = "[B------:R-:W-:-:S01] NOP ;\n";
    const std::pair<std::string, std::string> cases[] = {
        {good + "[B1-----:R-:W-:-:S01] NOP ;",
         "<text>:2: [B1-----:R-:W-:-:S01] is not a control code"},
        {good + "[B------:R-:W-:-:S16] NOP ;", ":2: [B------:R-:W-:-:S16] is not a control code"},
        {good + "[B------:R-:W-:-:S01] MOV R0,", ":2: expected an instruction that ends with ';'"},
        {good + "[B------:R-:W-:-:S01]", ":2: a control code with no instruction"},
        {good + "MOV R0, R1 ;", ":2: the instruction has no control code"},
        {good + "[B------:R-:W-:-:S01] NOP ; EXIT ;", ":2: unexpected 'EXIT ;'"},
        {good + "[B------:R-:W-:-:S05] BRA `(gone) ;", ":2: the target gone is missing"},
        {"a:\n" + good + "a:\n[B------:R-:W-:-:S05] BRA a ;", ":4: the target a is defined twice"},
        {"NOP ; /* 0x0000000000007918 */", ":1: half of the encoding is missing"},
        {".section .nv.info\n" + good, ":2: an instruction outside any function"},
        {good + "// hidden:\r" + good, ":2: lines must end with LF or CR LF"},
        {".version 8.0\n", "this is PTX"},
        {"// nothing\n", "holds no NVIDIA machine code"},
    };
    for (const auto& bad : cases) {
        EXPECT_THAT([&] { check_text(bad.first); }, ThrowsMessage<Error>(HasSubstr(bad.second)));
    }
}

TEST(Reading, TextAsEditorsSaveIt) {
    const std::string text =
        "\xEF\xBB\xBF// größe\r\n"
        "größe:\r\n"
        "\t[R---:B------:R-:W0:-:S02]\t/*0100*/\tLDS\tR0,[R1.X4] ;\t// load\r\n"
        "\r\n"
        "next: [B------:R-:W-:-:S02] FADD R2, -|R0|.reuse, 1.5e-05;";
    const KernelReport kernel = check_text(text).kernels.at(0);
    EXPECT_EQ(kernel.name, "größe");
    ASSERT_EQ(kernel.hazards.size(), 1);
    EXPECT_EQ(kernel.hazards[0].consumer.address, 0x110);
    EXPECT_EQ(kernel.hazards[0].consumer.listing_line, 5);
    EXPECT_EQ(kernel.hazards[0].fix, "wait on SB0 at 0x0110");

    std::string repaired = text;
    repaired[repaired.rfind("[B") + 2] = '0';
    EXPECT_EQ(fix_text(text), repaired);
}

TEST(Show, DrawsLifetimesAndReadsBack) {
    const std::string text =
        program({"w0 | LDS R0, [RZ]", "r1 w0 | LDS R1, [R4]", "MOV R4, RZ", "b02 | MOV R2, R0"});
    EXPECT_EQ(show_text(text),
              ".target sm_86\n.section .text.kernel\n/*012345*/\n"
              "/*┬     */ [B------:R-:W0:Y:S15] /*0000*/ LDS R0, [RZ] ;\n"
              "/*├┬    */ [B------:R1:W0:Y:S15] /*0010*/ LDS R1, [R4] ;\n"
              "/*││    */ [B------:R-:W-:Y:S15] /*0020*/ MOV R4, RZ ;\n"
              "           // ^ write-after-read: R4 is overwritten before 0x0010 has read it; wait "
              "on SB1 at 0x0020\n"
              "/*┴│·   */ [B0-2---:R-:W-:Y:S15] /*0030*/ MOV R2, R0 ;\n\n");
    EXPECT_EQ(show_text(show_text(text)), show_text(text));
}

TEST(Fix, GivesBareInstructionsTheirControlCodes) {
    EXPECT_EQ(fix_text("LDS R0, [RZ] ;\nLDG.E R1, [R4.64] ;\nISETP.EQ.AND P0, PT, R0.reuse, RZ, PT "
                       ";\n@P0 STS [RZ], R1 ;\nEXIT ;\n"),
              "[B------:R-:W0:-:S01] LDS R0, [RZ] ;\n"
              "[B------:R-:W1:-:S01] LDG.E R1, [R4.64] ;\n"
              "[B0-----:R-:W-:Y:S14] ISETP.EQ.AND P0, PT, R0, RZ, PT ;\n"
              "[B-1----:R-:W-:-:S01] @P0 STS [RZ], R1 ;\n"
              "[B------:R-:W-:-:S05] EXIT ;\n");
}

TEST(Fix, SaysWhyItCannot) {
    const std::pair<Lines, std::string> cases[] = {
        {{"HMMA.16816.F32 R0, R4, R8, R0", "FADD R9, R3, R3"}, "insert a NOP before 0x0010"},
        {{"LDGSTS.E [R0], [R2.64]", "LDS R4, [R0]"}, "commit (LDGDEPBAR) and wait"},
        {{"FROB R0"}, "unknown opcode FROB"},
    };
    for (const auto& bad : cases) {
        EXPECT_THAT([&] { fix_text(program(bad.first)); },
                    ThrowsMessage<CannotFix>(HasSubstr(bad.second)));
    }
}

TEST(Fix, ManyProducersMeetAtOneConsumer) {
    std::string text;
    for (int arm = 0; arm < 2000; ++arm) {
        text += fmt::format("@P0 BRA next{0} ;\nLDG.E R0, [R2.64] ;\nBRA join ;\nnext{0}:\n", arm);
    }
    EXPECT_TRUE(check_text(fix_text(text + "join:\nMOV R2, R0 ;\nEXIT ;\n")).clean());
}

}  // namespace
}  // namespace lanefold::sass
