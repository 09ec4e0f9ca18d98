#include "sass/model/opcodes.h"

#include <unordered_map>

#include "sass/scan.h"

namespace lanefold::sass {
namespace {

using enum Unit;

// A row of the table, built up by naming what differs from a plain one-result instruction.
struct Row : Opcode {
    explicit Row(Unit runs_on) { unit = runs_on; }

    Row& gives(Results value) {
        results = value;
        return *this;
    }
    Row& wide(Widths value) {
        widths = value;
        return *this;
    }
    Row& does(Effect value) {
        effect = value;
        return *this;
    }
    Row& stalls(int cycles) {
        minimum_stall = cycles;
        return *this;
    }
    Row& with(std::string_view more) {
        modifiers.append(" ").append(more);
        return *this;
    }
    Row& reads_late() {
        reads_uniform_late = true;
        return *this;
    }
    Row& drains() {
        must_drain = true;
        return *this;
    }
    Row& descriptor_at(int bit) {
        descriptor_bit = bit;
        return *this;
    }
    Row& queued(Queue reads, Queue lands) {
        reads_in = reads;
        lands_in = lands;
        return *this;
    }
    Row& variable(Queue reads = Queue::None, Queue lands = Queue::None) {
        variable_latency = true;
        return queued(reads, lands);
    }
};

constexpr std::string_view rounding = "FTZ FMZ SAT RN RM RP RZ";
constexpr std::string_view to_integer = "FTZ NTZ CEIL FLOOR TRUNC";
constexpr std::string_view integers = "U8 S8 U16 S16 U32 S32";
constexpr std::string_view long_integers = "U64 S64";
constexpr std::string_view floats = "F16 BF16 F32";
constexpr std::string_view small_floats = "E4M3 E5M2 E3M2 E2M3 E2M1 E8 UE4M3";
constexpr std::string_view comparisons =
    "F T LT LE EQ NE GE GT LTU LEU EQU NEU GEU GTU NUM NAN AND OR XOR";
constexpr std::string_view sizes = "U8 S8 U16 S16 32 64 128";
constexpr std::string_view ordering =
    "E CONSTANT WEAK STRONG MMIO PRIVATE CTA SM GPU SYS EF EL EN EU LU NA LTC64B LTC128B LTC256B";
constexpr std::string_view atomics =
    "ADD MIN MAX INC DEC AND OR XOR EXCH CAS CAST SPIN U32 S32 U64 S64 F16 BF16 F32 F64 FTZ RN "
    "F16x2 F16x4 F16x8 BF16x2 BF16x4 BF16x8 F32x2 F32x4";
constexpr std::string_view halves = "FTZ FMZ SAT RELU OOB MMA F32 BF16_V2";
constexpr std::string_view packed_integers = "U32 S32 16x2 U16x2 S16x2 U8x4 S8x4 RELU";
constexpr std::string_view tensor_shapes =
    "16dp64bit 16dp128bit 16dp256bit 32dp32bit 16dp32bit_t0_t15 16dp32bit_t16_t31 "
    "x2 x4 x8 x16 x32 x64 x128";

Row math() { return Row(Slow).variable(Queue::Math, Queue::Math); }
Row conversion(Widths widths) { return math().wide(widths).with(floats).with("F64"); }
Row fp64() { return Row(Double).variable(Queue::Double, Queue::Double).wide(Widths::Pairs); }
Row mma() { return Row(MmaSingle).queued(Queue::Mma, Queue::Mma).wide(Widths::Mma).with("#"); }
Row memory() { return Row(Memory).variable(Queue::Memory).wide(Widths::Sized).with(sizes); }
Row shared() { return memory().queued(Queue::Memory, Queue::Shared); }
Row store() { return memory().gives(Results::None); }
Row texture() { return Row(Slow).variable(Queue::Texture, Queue::Texture); }
Row control() { return Row(Branch).gives(Results::None); }
Row transfer(Effect effect) { return control().does(effect).wide(Widths::Pairs).stalls(5); }
Row bulk(Widths widths) {
    return Row(Bulk).variable(Queue::Bulk).reads_late().gives(Results::None).wide(widths);
}

class Table {
public:
    Table() {
        add_integers();
        add_floats();
        add_matrix_products();
        add_memory();
        add_asynchronous();
        add_control();
    }

    const Opcode* find(std::string_view name) const {
        const auto found = rows_.find(name);
        return found == rows_.end() ? nullptr : &found->second;
    }

private:
    void add(std::string_view names, const Opcode& row) {
        while (!names.empty()) rows_.emplace(take_token(names), row);
    }
    // An opcode, and its twin on the uniform datapath.
    void add_both(std::string_view name, std::string_view twin, Row row) {
        add(name, row);
        row.unit = Uniform;
        add(twin, row);
    }

    void add_integers() {
        add("MOV", Row(Alu).wide(Widths::Sized).with("64"));
        add("UMOV", Row(UniformMove).wide(Widths::Sized).with("64"));
        add_both("SEL", "USEL", Row(Alu).wide(Widths::Sized).with("64"));
        add_both("IABS", "UIABS", Row(Alu));
        add_both("SHF SHL SHR", "USHF USHL USHR", Row(Alu).with("L R W HI U32 S32 U64 S64"));
        add_both("PRMT", "UPRMT", Row(Alu).with("F4E B4E RC8 RC16 ECL ECR"));
        add_both("SGXT BMSK", "USGXT UBMSK", Row(Alu).with("W U32"));
        add_both("P2R R2P", "UP2UR UR2UP", Row(Alu).with("B1 B2 B3"));
        add_both("IADD3 IADD", "UIADD3",
                 Row(Alu).gives(Results::WithCarries).wide(Widths::Sized).with("X 64"));
        add_both("LEA", "ULEA", Row(Alu).gives(Results::WithCarries).with("HI X SX32"));
        add_both("LOP3", "ULOP3", Row(Alu).gives(Results::AfterPredicate).with("LUT PAND"));
        add_both("PLOP3", "UPLOP3", Row(Alu).gives(Results::Two).with("LUT"));
        add_both("ISETP", "UISETP",
                 Row(Alu)
                     .gives(Results::Two)
                     .wide(Widths::Sized)
                     .with(comparisons)
                     .with("EX U32 S32 U64 S64"));
        add_both(
            "IMNMX", "UIMNMX",
            Row(Alu).gives(Results::AroundPredicates).wide(Widths::Sized).with("U32 S32 U64 S64"));
        add_both("VIMNMX VIMNMX3 VIADDMNMX", "UVIMNMX",
                 Row(Alu).gives(Results::AroundPredicates).with(packed_integers));
        add_both("VIADD", "UVIADD", Row(Fma).with(packed_integers).with("ISAT"));
        add_both("IMAD", "UIMAD",
                 Row(Fma)
                     .gives(Results::WithCarries)
                     .wide(Widths::Multiply)
                     .with("MOV SHL IADD WIDE HI X U32"));
        add("IDP", Row(Fma).with(integers).with("2A 4A LO HI"));
        add("VABSDIFF VABSDIFF4", Row(Alu).with(integers).with("ACC"));
        add("I2I I2IP", Row(Alu).with(integers).with("U4 S4 U2 S2 SAT SATRELU"));
        add("POPC FLO BREV", math().with("U32 SH"));
        add("UPOPC UFLO UBREV", Row(Uniform).with("U32 SH"));

        add("NOP", Row(Alu).gives(Results::None));
        add("VOTE", Row(Vote).gives(Results::AllButLast).with("ALL ANY EQ"));
        add("VOTEU", Row(UniformVote).gives(Results::AllButLast).with("ALL ANY EQ"));
        add("ELECT", Row(Elect).gives(Results::Two));
        add("CS2R", Row(Pair).wide(Widths::SpecialPair).with("32"));
        add("CS2UR", Row(Uniform).wide(Widths::SpecialPair).with("32"));
        add("LEPC", Row(Pair).wide(Widths::Pairs));
        add("RPCMOV", Row(Alu).with("32"));
        add("S2R", Row(Slow).variable());
        add("S2UR", Row(Slow).variable(Queue::None, Queue::Special));
        add("R2UR", Row(ToUniform).variable().gives(Results::AfterPredicate).with("OR BROADCAST"));
        add("REDUX", Row(Slow).variable().with("SUM MIN MAX AND OR XOR S32"));
        add("CREDUX", Row(ToUniform).with("MIN MAX MINABS MAXABS S32 F32 NAN"));
        add("MATCH", Row(Slow)
                         .variable(Queue::Memory)
                         .gives(Results::AfterPredicate)
                         .wide(Widths::Match)
                         .with("ALL ANY U64"));
    }

    void add_floats() {
        add_both("FFMA FADD FMUL", "UFFMA UFADD UFMUL",
                 Row(Fma).with(rounding).with("D2 D4 D8 M2 M4 M8"));
        add("FSWZADD", Row(Fma).with(rounding).with("NDV"));
        add("FFMA2 FADD2 FMUL2", Row(FmaPair).wide(Widths::PackedFloats).with(rounding));
        add_both("FSEL FMNMX FMNMX3", "UFSEL UFMNMX", Row(Alu).with("FTZ NAN XORSIGN"));
        add_both("FSET", "UFSET", Row(Alu).with(comparisons).with("BF FTZ"));
        add_both("FSETP", "UFSETP", Row(Alu).gives(Results::Two).with(comparisons).with("FTZ"));
        add("HADD2 HMUL2 HFMA2", Row(Half).with(halves));
        add("HMNMX2", Row(HalfAlu).with("FTZ NAN XORSIGN BF16_V2"));
        add("HSET2", Row(HalfAlu).with(comparisons).with("BF FTZ BF16_V2"));
        add("HSETP2", Row(HalfAlu).gives(Results::Two).with(comparisons).with("H_AND FTZ BF16_V2"));
        add("DADD DMUL DFMA", fp64().with(rounding));
        add("DSETP", fp64().gives(Results::Two).with(comparisons).with("MIN MAX"));
        add("MUFU",
            math().with(floats).with("COS SIN EX2 LG2 RCP RSQ RCP64H RSQ64H SQRT TANH PACKED"));
        add("FCHK", math());

        add("F2F", conversion(Widths::FloatToFloat).with(rounding));
        add("FRND", conversion(Widths::FloatToFloat).with(to_integer));
        add("F2I",
            conversion(Widths::FloatToInteger).with(integers).with(long_integers).with(to_integer));
        add("I2F",
            conversion(Widths::IntegerToFloat).with(integers).with(long_integers).with(rounding));
        add_both("F2FP", "UF2FP",
                 Row(Alu)
                     .with(floats)
                     .with(small_floats)
                     .with("TF32 PACK_AB PACK_B MERGE_C PACK_AB_MERGE_C UNPACK_B UNPACK_B_MERGE_C "
                           "RELU SATFINITE RN RZ RP RS"));
        add_both("F2IP I2FP", "UF2IP UI2FP",
                 Row(Alu).with(integers).with(rounding).with(to_integer).with("F32 RELU"));
        add("UF2F UF2I UI2F UFRND",
            Row(UniformConvert).with(floats).with(integers).with(rounding).with(to_integer));
    }

    void add_matrix_products() {
        add("HMMA", mma().with(floats).with("TF32 SP STEP0 STEP1 STEP2 STEP3"));
        add("IMMA", mma().with("U8 S8 U4 S4 SAT SP"));
        add("BMMA", mma().with("AND XOR POPC"));
        add("QMMA OMMA", mma().with(small_floats).with("F16 F32 SP SF 4X"));
        add("DMMA", fp64().wide(Widths::Mma).with("# #x#x#").with(rounding));

        auto warpgroup = [] {
            return Row(Warpgroup)
                .wide(Widths::Warpgroup)
                .does(Effect::StartsProduct)
                .with("64x#x# SP REGOFFSET");
        };
        add("HGMMA", warpgroup().with(floats).with("TF32"));
        add("IGMMA", warpgroup().with("U8 S8 SAT"));
        add("QGMMA", warpgroup().with("F16 F32 E4M3 E5M2"));
        add("BGMMA", warpgroup().with("AND POPC"));
        add("WARPGROUP.ARRIVE", control().does(Effect::FencesProducts));
        add("WARPGROUP.DEPBAR", control().does(Effect::WaitsForProducts).with("LE"));

        add("UTCHMMA UTCIMMA UTCQMMA UTCOMMA", bulk(Widths::TensorProduct)
                                                   .does(Effect::StartsTensorProduct)
                                                   .with("2CTA WS 4X ASHIFT BLOCK16 BLOCK32"));
        add("UTCCP", bulk(Widths::TensorProduct)
                         .with("T S 2CTA 128dp128bit 128dp256bit 4dp256bit 4x32dp128bit "
                               "2x64dp128bit_lw02_lw13 "
                               "2x64dp128bit_lw01_lw23 U4x16P64 U6x16P32"));
        add("UTCSHIFT", bulk(Widths::Single).with("2CTA DOWN"));
        add("UTCBAR",
            bulk(Widths::Single).does(Effect::CommitsTensorProducts).with("2CTA MULTICAST"));
        add("UTCATOMSWS", bulk(Widths::Single)
                              .gives(Results::AfterPredicate)
                              .with("2CTA FIND_AND_SET ALIGN AND OR"));
        auto tensor_memory = [](Effect effect) {
            return Row(Memory)
                .variable(Queue::Tensor, Queue::Tensor)
                .wide(Widths::TensorMemory)
                .does(effect)
                .with(tensor_shapes);
        };
        add("LDTM", tensor_memory(Effect::LoadsTensorMemory).with("PACK16BIT"));
        add("STTM",
            tensor_memory(Effect::StoresTensorMemory).gives(Results::None).with("EXPAND16BIT"));
    }

    void add_memory() {
        add("LDC LDCU", Row(Slow).variable().wide(Widths::Sized).with(sizes).with("IL IS ISL"));
        add("ULDC", Row(UniformLoad).wide(Widths::Sized).with(sizes));
        add("LDG LD", memory()
                          .gives(Results::AfterPredicate)
                          .descriptor_at(32)
                          .with(ordering)
                          .with("U 256 ENL2 ELL2 EFL2"));
        add("STG ST", store().descriptor_at(64).with(ordering).with("256 ENL2 ELL2 EFL2"));
        add("LDL", memory().with(ordering).with("U"));
        add("STL", store().with(ordering));
        add("RED REDG", store().descriptor_at(64).with(ordering).with(atomics));
        add("ATOM ATOMG",
            memory().gives(Results::Two).descriptor_at(64).with(ordering).with(atomics));
        add("LDGMC", memory().with(ordering).with(atomics));
        add("QSPC", memory().gives(Results::Two).with("E G L S D"));
        add("CCTL",
            store().with("E C U I PF1 PF2 WB IV RS IVALL IVALLP WBALL DML2 RML2 LDCU DEEP"));
        add("LDS", shared().does(Effect::ReadsShared).with("U"));
        add("STS", store().does(Effect::WritesShared));
        add("ATOMS", memory()
                         .does(Effect::WritesShared)
                         .gives(Results::AfterPredicate)
                         .with(atomics)
                         .with("POPC ARRIVE"));
        auto matrices = [](Row row, Effect effect) {
            row.modifiers =
                "2 4 8 16 M88 MT88 M816 M832 MT168 MT1616 U4TO8 S4TO8 U4x16P64TO8 U6x16P32TO8";
            return row.does(effect).wide(Widths::Matrices);
        };
        add("LDSM", matrices(shared(), Effect::ReadsShared));
        add("STSM", matrices(store(), Effect::WritesShared));
        auto exchange = [] { return Row(Memory).variable(Queue::Memory, Queue::Shared); };
        add("SHFL", exchange().gives(Results::Two).with("IDX UP DOWN BFLY"));
        add("MOVM", exchange().wide(Widths::Matrices).with("16 MT88 M832 U4TO8"));

        add("TEX TLD TLD4 TXD TXQ", texture()
                                        .gives(Results::Two)
                                        .wide(Widths::Texture)
                                        .with("SCR B R G A LZ LL LB AOFFI DC MS NDV NODEP CL"));
        auto surface = [] {
            return texture()
                .wide(Widths::Surface)
                .with(sizes)
                .with(ordering)
                .with("D BA 1D 2D 3D 1D_BUFFER 1D_ARRAY 2D_ARRAY TRAP IGN");
        };
        add("SULD", surface());
        add("SUST", surface().gives(Results::None));
    }

    void add_asynchronous() {
        add("LDGSTS",
            store().does(Effect::StartsCopy).descriptor_at(64).with(ordering).with("BYPASS ZFILL"));
        add("LDGDEPBAR", store().does(Effect::CommitsCopies));
        add("ARRIVES", store().does(Effect::SignalsCopies).with("LDGSTSBAR ARVCNT TRANSCNT"));
        add("STAS REDAS", store().with(atomics));

        auto mbarrier = [] {
            return Row(Slow).variable(Queue::Memory, Queue::Shared).wide(Widths::Mbarrier);
        };
        add("SYNCS.ARRIVE", mbarrier()
                                .does(Effect::ArrivesAtMbarrier)
                                .with("TRANS64 RED OPTOUT TMASK A0T1 A0TR A0TX A1T0 ART0"));
        add("SYNCS.PHASECHK", mbarrier().does(Effect::TestsMbarrier).with("TRANS64 TRYWAIT"));
        add("SYNCS.EXCH", mbarrier().reads_late().with("64"));
        add("SYNCS.CCTL", mbarrier().gives(Results::None).with("IV IVALL"));

        auto tensor = [] {
            return bulk(Widths::TensorCopy).with("1D 2D 3D 4D 5D IM2COL W W128 GATHER4 SCATTER4");
        };
        add("UTMALDG", tensor().does(Effect::StartsBulkCopy).with("MULTICAST 2CTA"));
        add("UTMASTG", tensor());
        add("UTMAREDG", tensor().with("ADD MIN MAX INC DEC AND OR XOR"));
        add("UTMAPF", tensor().with("L2"));
        add("UTMACCTL", bulk(Widths::BulkCopy).with("IV IVALL PF"));
        add("UTMACMDFLUSH", bulk(Widths::Single));
        add("UBLKCP", bulk(Widths::BulkCopy).with("G S MULTICAST DST_G_BYTE_MASK"));
        add("UBLKRED", bulk(Widths::BulkCopy).with("G S").with(atomics));
        add("UBLKPF", bulk(Widths::BulkCopy).with("L2"));
        add("UGETNEXTWORKID", bulk(Widths::Single).with("SELFCAST BROADCAST"));
    }

    void add_control() {
        add("BRA", transfer(Effect::Jump).wide(Widths::Single).with("U ANY DIV CONV"));
        add("BRX BRXU", transfer(Effect::IndirectJump).with("U"));
        add("CALL", transfer(Effect::Call).with("ABS REL NOINC"));
        add("RET", transfer(Effect::Return).with("ABS REL NODEC"));
        add("EXIT", transfer(Effect::Exit).with("KEEPREFCOUNT NO_ATEXIT"));
        add("BSYNC", control().stalls(5).with("RECONVERGENT RELIABLE"));
        add("BSSY BREAK", control().with("RECONVERGENT RELIABLE"));
        add("WARPSYNC", control().with("ALL COLLECTIVE EXCLUSIVE"));
        add("NANOSLEEP", control().with("WARP SYNCS"));
        add("BPT", control().with("TRAP INT"));
        add("ENDCOLLECTIVE YIELD ACQBULK PREEXIT PMTRIG UCGABAR_ARV UCGABAR_WAIT", control());
        add("BMOV", Row(Slow).variable().with("32 CLEAR PQUAD"));
        add("BAR", Row(Memory)
                       .gives(Results::None)
                       .does(Effect::BlockBarrier)
                       .with("SYNC SYNCALL ARV RED AND OR POPC DEFER_BLOCKING"));
        add("B2R", Row(Slow).variable().gives(Results::WithCarries).with("RESULT"));
        add("MEMBAR", Row(Slow).gives(Results::None).stalls(6).with("SC ALL CTA SM GPU SYS VC"));
        add("FENCE", control().with("VIEW ASYNC G S T"));
        add("ERRBAR", control().drains());
        add("CGAERRBAR", control().stalls(6));
        add("DEPBAR", control().does(Effect::CountedWait).stalls(4).with("LE"));
        add("USETMAXREG.TRY_ALLOC", Row(Slow).variable().with("CTAPOOL"));
        add("USETMAXREG.DEALLOC", control().with("CTAPOOL"));
        add("USETSHMSZ", control().with("FLUSH"));
        add("UVIRTCOUNT", control().with("DEALLOC SMPOOL"));
    }

    std::unordered_map<std::string_view, Opcode> rows_;
};

bool allows_modifier(std::string_view pattern, std::string_view modifier) {
    for (const char c : pattern) {
        const bool fits =
            c == '#' ? !take_while(modifier, is_digit).empty() : consume(modifier, {&c, 1});
        if (!fits) return false;
    }
    return modifier.empty();
}

}  // namespace

bool Opcode::takes(std::string_view modifier) const {
    for (std::string_view rest = modifiers; !rest.empty();) {
        if (allows_modifier(take_token(rest), modifier)) return !modifier.empty();
    }
    return false;
}

const Opcode* find_opcode(std::string_view name, std::string_view& modifiers) {
    static const Table table;
    if (const Opcode* opcode = table.find(name)) return opcode;
    const std::string_view first = modifiers.substr(0, modifiers.find('.', 1));
    modifiers.remove_prefix(first.size());
    return table.find(std::string(name).append(first));
}

}  // namespace lanefold::sass
