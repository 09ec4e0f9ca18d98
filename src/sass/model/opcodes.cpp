#include "sass/model/opcodes.h"

#include <unordered_map>

namespace lanefold::sass {
namespace {

using enum Unit;

// A row of the table, built up by naming what differs from a plain one-result instruction.
struct Row : Opcode {
    explicit Row(Unit runs_on) { unit = runs_on; }

    Row& gives(Results value) { return results = value, *this; }
    Row& wide(Widths value) { return widths = value, *this; }
    Row& does(Effect value) { return effect = value, *this; }
    Row& stalls(int cycles) { return minimum_stall = cycles, *this; }
    Row& drains() { return must_drain = true, *this; }
    Row& descriptor_at(int bit) { return descriptor_bit = bit, *this; }
    Row& queued(Queue reads, Queue lands) { return reads_in = reads, lands_in = lands, *this; }
    Row& variable(Queue reads = Queue::None, Queue lands = Queue::None) {
        variable_latency = true;
        return queued(reads, lands);
    }
};

Row math() { return Row(Slow).variable(Queue::Math, Queue::Math); }
Row fp64() { return Row(Double).variable(Queue::Double, Queue::Double).wide(Widths::Pairs); }
Row mma() { return Row(MmaSingle).queued(Queue::Mma, Queue::Mma).wide(Widths::Mma); }
Row memory() { return Row(Memory).variable(Queue::Memory).wide(Widths::Sized); }
Row shared() { return memory().queued(Queue::Memory, Queue::Shared); }
Row store() { return memory().gives(Results::None); }
Row texture() { return Row(Slow).variable(Queue::Texture, Queue::Texture); }
Row control() { return Row(Branch).gives(Results::None); }
Row transfer(Effect effect) { return control().does(effect).wide(Widths::Pairs).stalls(5); }

using Table = std::unordered_map<std::string_view, Opcode>;

Table build_table() {
    Table table;
    auto add = [&](std::string_view names, const Opcode& row) {
        for (size_t at = 0; at < names.size();) {
            const std::string_view name = names.substr(at, names.find(' ', at) - at);
            table.emplace(name, row);
            at += name.size() + 1;
        }
    };

    add("MOV SEL FSEL FMNMX FSET IMNMX IABS SHF SHL SHR PRMT SGXT BMSK P2R R2P", Row(Alu));
    add("F2FP F2IP I2FP I2I I2IP VABSDIFF VABSDIFF4 VIMNMX VIMNMX3 VIADDMNMX", Row(Alu));
    add("IADD3 LEA", Row(Alu).gives(Results::WithCarries));
    add("LOP3", Row(Alu).gives(Results::AfterPredicate));
    add("ISETP FSETP PLOP3", Row(Alu).gives(Results::Two));
    add("NOP", Row(Alu).gives(Results::None));
    add("VOTE", Row(Vote).gives(Results::AllButLast));
    add("CS2R", Row(Pair).wide(Widths::SpecialPair));
    add("LEPC", Row(Pair).wide(Widths::Pairs));
    add("FFMA FADD FMUL FSWZADD IDP VIADD", Row(Fma));
    add("IMAD", Row(Fma).gives(Results::WithCarries).wide(Widths::Multiply));
    add("HADD2 HMUL2 HFMA2", Row(Half));
    add("HMNMX2 HSET2", Row(HalfAlu));
    add("HSETP2", Row(HalfAlu).gives(Results::Two));

    add("USEL USHF USHL USHR UPRMT USGXT UBMSK UBREV UFLO UPOPC UP2UR UR2UP", Row(Uniform));
    add("UIADD3 ULEA", Row(Uniform).gives(Results::WithCarries).wide(Widths::Sized));
    add("UIMAD", Row(Uniform).gives(Results::WithCarries).wide(Widths::Multiply));
    add("ULOP3", Row(Uniform).gives(Results::AfterPredicate));
    add("UISETP UPLOP3", Row(Uniform).gives(Results::Two));
    add("UMOV", Row(UniformMove));
    add("ULDC", Row(UniformLoad).wide(Widths::Sized));
    add("VOTEU", Row(UniformVote).gives(Results::AllButLast));
    add("R2UR", Row(ToUniform).variable().gives(Results::AfterPredicate));

    add("DADD DMUL DFMA", fp64());
    add("DSETP", fp64().gives(Results::Two));
    add("DMMA", fp64().wide(Widths::Mma));
    add("HMMA IMMA QMMA", mma());

    add("MUFU POPC FLO BREV FCHK", math());
    add("F2F FRND", math().wide(Widths::FloatToFloat));
    add("F2I", math().wide(Widths::FloatToInteger));
    add("I2F", math().wide(Widths::IntegerToFloat));
    add("S2R", Row(Slow).variable());
    add("S2UR", Row(Slow).variable(Queue::None, Queue::Special));
    add("B2R", Row(Slow).variable().gives(Results::WithCarries));
    add("REDUX", Row(Slow).variable());
    add("LDC", Row(Slow).variable().wide(Widths::Sized));

    add("LDG LD", memory().gives(Results::AfterPredicate).descriptor_at(32));
    add("LDL", memory());
    add("STG ST RED REDG", store().descriptor_at(64));
    add("STL", store());
    add("ATOM ATOMG", memory().gives(Results::Two).descriptor_at(64));
    add("QSPC", memory().gives(Results::Two));
    add("CCTL", store());
    add("LDS", shared().does(Effect::ReadsShared));
    add("LDSM", shared().does(Effect::ReadsShared).wide(Widths::Matrices));
    add("STS", store().does(Effect::WritesShared));
    add("STSM", store().does(Effect::WritesShared).wide(Widths::Matrices));
    add("ATOMS", memory().does(Effect::WritesShared).gives(Results::AfterPredicate));
    add("SHFL", shared().gives(Results::Two));
    add("MOVM", shared());
    add("MATCH",
        Row(Slow).variable(Queue::Memory).gives(Results::AfterPredicate).wide(Widths::Match));
    add("LDGSTS", store().does(Effect::StartsCopy).descriptor_at(64));
    add("LDGDEPBAR", store().does(Effect::CommitsCopies));
    add("ARRIVES", store().does(Effect::SignalsCopies));
    add("TEX TLD TLD4", texture().gives(Results::Two).wide(Widths::Texture));
    add("SULD", texture().wide(Widths::Surface));
    add("SUST", texture().gives(Results::None).wide(Widths::Surface));

    add("BRA", transfer(Effect::Jump).wide(Widths::Single));
    add("BRX BRXU", transfer(Effect::IndirectJump));
    add("CALL", transfer(Effect::Call));
    add("RET", transfer(Effect::Return));
    add("EXIT", transfer(Effect::Exit));
    add("BSYNC", control().stalls(5));
    add("BSSY BREAK WARPSYNC ENDCOLLECTIVE YIELD NANOSLEEP BPT", control());
    add("BMOV", Row(Slow).variable());
    add("BAR", Row(Memory).gives(Results::None).does(Effect::BlockBarrier));
    add("MEMBAR", Row(Slow).gives(Results::None).stalls(6));
    add("ERRBAR", control().drains());
    add("CGAERRBAR", control().stalls(6));
    add("ACQBULK PREEXIT", control());
    add("DEPBAR", control().does(Effect::CountedWait).stalls(4));
    return table;
}

// The first row that matches wins.
constexpr MmaShape shapes[] = {
    {"HMMA", "1684", "TF32", false, MmaSingle, 2, 1, 4},
    {"HMMA", "1688", "TF32", false, MmaTwice, 4, 2, 4},
    {"HMMA", "1688", "", false, MmaSingle, 2, 1, 4},
    {"HMMA", "16816", "", false, MmaTwice, 4, 2, 4},
    {"HMMA", "1688", "TF32", true, MmaSingle, 2, 2, 4},
    {"HMMA", "16816", "TF32", true, MmaTwice, 4, 4, 4},
    {"HMMA", "16816", "", true, MmaSingle, 2, 2, 4},
    {"HMMA", "16832", "", true, MmaTwice, 4, 4, 4},
    {"IMMA", "8816", "", false, MmaShort, 1, 1, 2},
    {"IMMA", "8832", "", false, MmaShort, 1, 1, 2},
    {"IMMA", "16816", "", false, MmaSingle, 2, 1, 4},
    {"IMMA", "16832", "S4", false, MmaSingle, 2, 1, 4},
    {"IMMA", "16832", "U4", false, MmaSingle, 2, 1, 4},
    {"IMMA", "16832", "", false, MmaTwice, 4, 2, 4},
    {"IMMA", "16864", "", false, MmaTwice, 4, 2, 4},
    {"QMMA", "16832", "", false, MmaTwice, 4, 2, 4},
    {"DMMA", "884", "", false, DoubleMma, 2, 2, 4},
    {"DMMA", "8x8x4", "", false, DoubleMma, 2, 2, 4},
    {"DMMA", "16x8x4", "", false, DoubleMma, 4, 2, 8},
    {"DMMA", "16x8x8", "", false, DoubleMma, 8, 4, 8},
    {"DMMA", "16x8x16", "", false, DoubleMma, 16, 8, 8},
};

}  // namespace

const Opcode* find_opcode(std::string_view name) {
    static const Table table = build_table();
    const auto found = table.find(name);
    return found == table.end() ? nullptr : &found->second;
}

std::span<const MmaShape> mma_shapes() { return shapes; }

}  // namespace lanefold::sass
