// Machine code as the checks see it: what each instruction reads and writes, which unit runs it,
// and where control goes next.
#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "sass/model/control.h"

namespace lanefold::sass {

inline constexpr int instruction_bytes = 16;

// All four register files in one numbering. RZ, PT, URZ and UPT carry no dependence and have none.
enum class File : uint8_t { R, P, UR, UP };
using Register = uint16_t;
inline constexpr int register_limit = 4 * 256;
inline constexpr Register no_register = register_limit - 1;

constexpr Register make_register(File file, int index) { return 256 * int(file) + index; }
constexpr File file_of(Register reg) { return File(reg / 256); }
// The last number of each file is the encoding of its constant register.
constexpr int file_size(File file, int sm) {
    return file == File::P || file == File::UP ? 7 : file == File::UR && sm < 100 ? 63 : 255;
}
std::string register_name(Register reg);

// The 64-bit addend of IMAD.WIDE is read a half at a time, later than the factors. No operand is a
// Clobber: that is what a result is to an earlier instruction which reads the register.
enum class Role : uint8_t { Source, Guard, AddendLow, AddendHigh, Result, Clobber };

struct Operand {
    Register first = 0;
    uint8_t count = 0;
    Role role : 3 = Role::Source;
    uint8_t slot : 4 = 0;     // A, B, C: its place among the sources that are not predicates
    bool reused : 1 = false;  // marked .reuse

    Register end() const { return first + count; }
    bool is_result() const { return role == Role::Result; }
    bool contains(Register reg) const { return first <= reg && reg < end(); }
};

// Instructions of one unit have the same fixed latencies, as producers and as consumers.
enum class Unit : uint8_t {
    Alu,
    Fma,
    Wide,     // IMAD.WIDE and IMAD.HI
    WideLow,  // the low half of such a result; no instruction's own unit
    Half,
    HalfAlu,    // comparisons of half floats
    HalfFloat,  // half arithmetic with a 32-bit result
    Pair,       // CS2R of 64 bits
    Alu64,      // sm_120's 64-bit integer arithmetic
    FmaPair,    // two floats at once
    Vote,
    Elect,
    Double,
    HalfMma,
    MmaStep,  // a quarter or half of HMMA.884
    MmaShort,
    MmaSingle,
    MmaTwice,
    DoubleMma,
    Warpgroup,  // sm_90a's asynchronous products
    Bulk,       // TMA and tensor-memory products, whose operands are all uniform
    Memory,
    Slow,  // the other instructions of variable latency
    Branch,
    Uniform,
    UniformConvert,
    UniformMove,
    UniformLoad,
    UniformVote,
    ToUniform,
};
inline constexpr int unit_count = int(Unit::ToUniform) + 1;

// The members of a queue read their sources, or deliver their results, in program order.
enum class Queue : uint8_t {
    None,
    Memory,
    Shared,
    Math,
    Double,
    Convert64,
    Texture,
    Mma,
    Special,
    Half,
    Tensor,
    Bulk
};

// What an instruction does besides computing.
enum class Effect : uint8_t {
    None,
    Jump,
    IndirectJump,
    Call,
    Return,
    Exit,
    BlockBarrier,
    ReadsShared,
    WritesShared,
    StartsCopy,      // cp.async
    CommitsCopies,   // cp.async.commit_group
    SignalsCopies,   // cp.async.mbarrier.arrive
    CountedWait,     // DEPBAR
    StartsBulkCopy,  // into shared memory, by TMA
    ArrivesAtMbarrier,
    TestsMbarrier,
    StartsProduct,          // wgmma.mma_async
    FencesProducts,         // wgmma.fence
    WaitsForProducts,       // wgmma.wait_group
    StartsTensorProduct,    // tcgen05.mma
    CommitsTensorProducts,  // tcgen05.commit
    LoadsTensorMemory,
    StoresTensorMemory,
    FencesTensorMemory,  // tcgen05.wait::st
};

// `@P0` or `@!P0`.
struct Guard {
    Register predicate = no_register;
    bool negated = false;

    bool operator==(const Guard&) const = default;
    bool exists() const { return predicate != no_register; }
    bool excludes(Guard other) const {
        return exists() && predicate == other.predicate && negated != other.negated;
    }
};

// `DEPBAR.LE SBn, limit, {others}` waits until SBn counts at most `limit`, and for all `others`.
struct CountedWait {
    uint8_t barrier = no_barrier;
    uint8_t limit = 0;
    BarrierSet others = 0;
};

// A stretch of Kernel::text or of the listing.
struct Span {
    uint64_t offset = 0;
    uint32_t size = 0;
};

// How the listing spells the control word.
enum class Spelling : uint8_t { Missing, Code, Encoding };

struct Instruction {
    Control control;
    Unit unit = Unit::Alu;
    Effect effect = Effect::None;
    Queue reads_in = Queue::None;
    Queue lands_in = Queue::None;
    // FP64 on sm_8x is both: the same code runs on chips where it is fixed and where it is not.
    bool variable_latency = false;
    bool fixed_latency = false;
    bool reads_uniform_late = false;  // its barriers cover its uniform sources too
    bool commits_products = false;    // `gsb0`: the last product of a group
    uint8_t products_left = 0;        // the groups that WARPGROUP.DEPBAR leaves in flight
    bool drains_sources = false;      // it blocks until the memory queue has read its sources
    bool orders = false;              // other threads or units may rely on what it has waited for
    bool early_predicate = false;     // its predicate result is ready once the sources are read
    bool never_runs = false;          // `@!PT`: it stalls and waits, and touches no register
    bool conditional = false;         // a jump, call or exit that may fall through
    bool must_drain = false;          // its stall must be 0
    uint8_t minimum_stall = 1;
    Guard guard;
    CountedWait counted;
    uint8_t operand_count = 0;
    std::array<Operand, 12> operand_storage;
    std::vector<int> targets;  // instruction indices; none for a call that leaves the kernel

    uint64_t address = 0;
    Span text;
    int source_file = -1;  // in Kernel::source_files
    int source_line = 0;
    int listing_line = 0;
    Spelling spelling = Spelling::Missing;
    Span spelled_at;
    uint64_t listed_at = 0;  // where the listing has `text`

    bool transfers() const { return effect >= Effect::Jump && effect <= Effect::Exit; }
    bool delivers_early(Register reg) const { return early_predicate && file_of(reg) == File::P; }
    // Predicates, and most instructions' uniform registers, are read at issue.
    bool reads_late(Register reg) const {
        return file_of(reg) == File::R || (reads_uniform_late && file_of(reg) == File::UR);
    }
    // Whatever the guard says.
    std::span<const Operand> named_operands() const {
        return {operand_storage.data(), operand_count};
    }
    std::span<const Operand> operands() const {
        return named_operands().first(never_runs ? 0 : operand_count);
    }
    bool writes(Register reg) const {
        for (const Operand& operand : operands()) {
            if (operand.is_result() && operand.contains(reg)) return true;
        }
        return false;
    }
    // The barriers that are at zero once this instruction has issued.
    BarrierSet clears() const {
        return control.waits | counted.others | (counted.limit == 0 ? only(counted.barrier) : 0);
    }
};

struct Label {
    int index = 0;  // of the instruction after it
    std::string name;
};

struct Kernel {
    std::string name;
    std::string architecture;  // "sm_86", "sm_90a"
    int sm = 0;
    std::string not_checked;  // why the instructions cannot be trusted, or empty
    std::vector<Instruction> code;
    std::vector<Label> labels;  // in order
    std::vector<std::string> source_files;
    uint32_t effects = 0;  // a bit for each that some instruction has
    std::string text;      // of all instructions, end to end

    int size() const { return int(code.size()); }
    bool has(Effect effect) const { return effects >> int(effect) & 1; }
    std::string_view text_of(const Instruction& instruction) const {
        return std::string_view(text).substr(instruction.text.offset, instruction.text.size);
    }
};

// 86 for "sm_86" or "sm_86a"; 0 for anything that is not an architecture's name.
int sm_number(std::string_view architecture);
constexpr bool is_supported(int sm) {
    return sm == 75 || sm == 80 || sm == 86 || sm == 89 || sm == 90 || sm == 100 || sm == 120;
}
// Elsewhere FP64 shares a unit between warps, and needs barriers.
constexpr bool has_fixed_fp64(int sm) { return sm == 90 || sm == 100; }

}  // namespace lanefold::sass
