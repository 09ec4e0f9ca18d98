#include "sass/model/latency.h"

#include <algorithm>

namespace lanefold::sass {
namespace {

using enum Unit;
using enum File;

template <class Member>
struct Set {
    uint32_t bits = 0;

    constexpr Set(Member member) : bits(1u << int(member)) {}
    constexpr Set(std::initializer_list<Set> parts) {
        for (const Set part : parts) bits |= part.bits;
    }
    constexpr explicit Set(uint32_t mask) : bits(mask) {}
    constexpr bool contains(int member) const { return bits >> member & 1; }
};
using Units = Set<Unit>;

// Ada has Ampere's timings. Blackwell is sm_100, and its GeForce chips sm_120.
enum class Family { Turing, Ampere, Hopper, Blackwell, GeForce };
constexpr int family_count = int(Family::GeForce) + 1;

constexpr Family family_of(int sm) {
    using enum Family;
    return sm < 80 ? Turing : sm < 90 ? Ampere : sm < 100 ? Hopper : sm < 120 ? Blackwell : GeForce;
}

constexpr Units any(~0u);
constexpr Units alu = {Alu, Vote, Elect, Pair};
constexpr Units arithmetic = {alu, Fma, Wide, WideLow};
constexpr Units wide = {Wide, WideLow};
constexpr Units half = {Half, HalfAlu, HalfFloat};
constexpr Units doubles = {Double, HalfMma};
constexpr Units mma_units = {MmaStep, MmaShort, MmaSingle, MmaTwice, DoubleMma};
constexpr Units slow = {Slow, Branch, ToUniform};
constexpr Units decoupled = {Memory, slow, Bulk, Warpgroup};
constexpr Units uniform = {Uniform, UniformConvert, UniformMove, UniformLoad, UniformVote};
constexpr Units quick_uniform = {UniformMove, UniformLoad, UniformVote};

constexpr Set<Role> read = {Role::Source, Role::Guard, Role::AddendLow, Role::AddendHigh};
constexpr Set<Role> guard = Role::Guard;
constexpr Set<Role> addend = {Role::AddendLow, Role::AddendHigh};
constexpr Set<Role> overwrite = Role::Result;
constexpr Set<Role> clobber = Role::Clobber;

constexpr Set<Family> turing = Family::Turing;
constexpr Set<Family> before_hopper = {Family::Turing, Family::Ampere};
constexpr Set<Family> from_hopper = {Family::Hopper, Family::Blackwell, Family::GeForce};
constexpr Set<Family> blackwell = Family::Blackwell;
constexpr Set<Family> geforce = Family::GeForce;

struct Rule {
    File file;
    Set<Role> roles;
    Units writers;
    Units consumers;
    int cycles;
    Set<Family> families = Set<Family>(~0u);
};

// The first rule that matches wins; with none, the latency is 1.
constexpr Rule rules[] = {
    // Turing hands operands to its shared units later, and predicates sooner.
    {R, read, MmaStep, MmaStep, 8, turing},
    {R, read, {MmaStep, MmaShort}, any, 10, turing},
    {R, read, MmaSingle, any, 14, turing},
    {R, read, Double, Double, 8, turing},
    {R, read, Double, any, 9, turing},
    {R, read, {arithmetic, half}, half, 6, turing},
    {R, read, {arithmetic, half}, mma_units, 6, turing},
    {R, read, half, any, 8, turing},
    {R, read, arithmetic, {Memory, ToUniform}, 8, turing},
    {R, read, arithmetic, {Slow, Branch}, 6, turing},
    {R, overwrite, Double, decoupled, 9, turing},
    {R, overwrite, arithmetic, Memory, 8, turing},
    {P, guard, Double, any, 15, turing},
    {P, read, Double, {decoupled, Vote, UniformVote}, 15, turing},
    {P, read, Double, Double, 8, turing},
    {P, read, Double, any, 9, turing},
    {P, guard, HalfAlu, any, 14, turing},
    {P, read, HalfAlu, alu, 8, turing},
    {P, guard, any, any, 12, turing},
    {P, read, any, {decoupled, Vote, UniformVote, Double}, 12, turing},
    {UR, read, Uniform, Branch, 9, turing},

    // On Blackwell the size of a matrix product does not change its latency.
    {R, read, {MmaSingle, MmaTwice}, mma_units, 20, blackwell},
    {R, read, {MmaSingle, MmaTwice}, slow, 18, blackwell},
    {R, read, {MmaSingle, MmaTwice}, any, 19, blackwell},
    {R, overwrite, MmaTwice, any, 13, blackwell},
    {R, clobber, MmaTwice, any, 1, blackwell},
    {R, read, FmaPair, {FmaPair, Fma, Wide}, 4},
    {R, read, Fma, FmaPair, 4},
    {R, read, {MmaSingle, MmaTwice}, mma_units, 27, geforce},
    {R, read, {MmaSingle, MmaTwice}, slow, 24, geforce},
    {R, read, {MmaSingle, MmaTwice}, Memory, 25, geforce},
    {R, read, {MmaSingle, MmaTwice}, any, 26, geforce},
    {R, overwrite, Pair, Alu, 1, geforce},
    {P, read, HalfAlu, alu, 4, geforce},
    {P, overwrite, {alu, Fma, wide}, HalfAlu, 5, geforce},
    {R, read, Alu64, Alu64, 4},
    {R, read, Alu64, Double, 7},
    {R, read, Alu64, {Fma, Wide, Memory}, 6},
    {R, read, Alu64, Slow, 5},
    {P, guard, Alu64, any, 14},
    {P, read, Alu64, {Branch, Vote}, 14},
    {P, read, Elect, any, 13},
    {UR, read, {Uniform, UniformConvert}, {Uniform, UniformConvert}, 4},
    {UR, read, UniformConvert, decoupled, 9},
    {UR, read, UniformConvert, any, 6},

    // Hopper reads the halves of a wide addend late, forwards a wide result's low half early, and
    // runs R2UR with the ALU.
    {R, addend, wide, Wide, 4, from_hopper},
    {R, Role::AddendHigh, doubles, Wide, 8, from_hopper},
    {R, Role::AddendHigh, Fma, Wide, 2, from_hopper},
    {R, Role::AddendHigh, {Alu, Vote, half}, Wide, 3, from_hopper},
    {R, Role::AddendHigh, Pair, Wide, 4, from_hopper},
    {R, read, WideLow, {alu, half, ToUniform}, 3, from_hopper},
    {R, read, WideLow, Wide, 4, from_hopper},
    {R, read, {Fma, Wide, half}, ToUniform, 5, from_hopper},
    {R, read, doubles, ToUniform, 10, from_hopper},
    {R, read, doubles, doubles, 8, from_hopper},

    {R, read, DoubleMma, DoubleMma, 18},
    {R, read, DoubleMma, slow, 23},
    {R, read, DoubleMma, Memory, 24},
    {R, read, DoubleMma, any, 25},
    {R, read, MmaTwice, slow, 22},
    {R, read, MmaTwice, Memory, 23},
    {R, read, MmaTwice, any, 24},
    {R, read, MmaSingle, slow, 14},
    {R, read, MmaSingle, Memory, 15},
    {R, read, MmaSingle, any, 16},
    {R, read, MmaShort, slow, 11},
    {R, read, MmaShort, Memory, 12},
    {R, read, MmaShort, any, 13},

    {R, read, doubles, slow, 6},
    {R, read, doubles, Memory, 7},
    {R, read, doubles, doubles, 6},
    {R, read, doubles, mma_units, 11},
    {R, read, doubles, any, 10},

    {R, read, any, slow, 4},
    {R, read, any, Memory, 5},
    {R, read, any, mma_units, 7},
    {R, read, any, doubles, 6},
    {R, read, Pair, any, 6},
    {R, read, {Alu, Vote}, alu, 4},
    {R, read, Fma, {Fma, Wide}, 4},
    {R, read, Half, Half, 4},
    {R, read, HalfAlu, HalfAlu, 4},
    {R, read, wide, Fma, 4},
    {R, read, wide, Wide, 6},
    {R, read, any, any, 5},

    // A later result must not land before an earlier one.
    {R, overwrite, {MmaTwice, DoubleMma}, mma_units, 16},
    {R, overwrite, {MmaTwice, DoubleMma}, any, 18},
    {R, overwrite, MmaSingle, mma_units, 8},
    {R, overwrite, MmaSingle, any, 10},
    {R, overwrite, MmaShort, mma_units, 4},
    {R, overwrite, MmaShort, any, 7},
    {R, overwrite, doubles, decoupled, 10},
    {R, overwrite, doubles, Pair, 4},
    {R, overwrite, doubles, {alu, Fma, Wide}, 6},
    {R, overwrite, doubles, half, 5},
    {R, overwrite, any, decoupled, 6},
    {R, overwrite, Pair, {Alu, Vote, Fma}, 2},
    {R, overwrite, Wide, Fma, 2},
    {R, overwrite, any, mma_units, 2},
    // Nor may a result land before an earlier instruction has collected its sources.
    {R, clobber, MmaTwice, {alu, Fma, Wide, half, HalfMma}, 7},
    {R, clobber, {alu, Fma, Wide, half, HalfMma}, {decoupled, mma_units}, 2},

    {P, guard, Double, any, 14},
    {P, read, Double, {decoupled, Vote, UniformVote}, 14},
    {P, read, Double, any, 6},
    {P, guard, any, any, 13},
    {P, read, any, {decoupled, Vote, UniformVote, Double}, 13},
    {P, read, ToUniform, any, 8},
    {P, read, alu, alu, 4},
    {P, read, {Fma, wide}, {Fma, Wide}, 4},
    {P, read, any, any, 5},
    {P, overwrite, any, ToUniform, 2, from_hopper},
    {P, overwrite, any, decoupled, 12},
    {P, overwrite, {alu, Fma, wide}, HalfAlu, 8},
    {P, overwrite, {alu, Fma, wide, HalfAlu}, Double, 7},
    {P, overwrite, Double, {alu, Fma, Wide, HalfAlu}, 2},

    {UR, read, ToUniform, any, 13},
    {UR, read, quick_uniform, UniformLoad, 5},
    {UR, read, quick_uniform, Branch, 3},
    {UR, read, quick_uniform, any, 2},
    {UR, read, Uniform, Uniform, 4},
    {UR, read, Uniform, UniformMove, 7},
    {UR, read, Uniform, UniformLoad, 12},
    {UR, read, Uniform, Branch, 10},
    {UR, read, Uniform, {decoupled, Double}, 9, before_hopper},
    {UR, read, Uniform, decoupled, 9},
    {UR, read, Uniform, any, 6},
    {UR, overwrite, Uniform, {quick_uniform, slow}, 7},
    {UR, overwrite, quick_uniform, slow, 4, before_hopper},
    {UR, overwrite, quick_uniform, Slow, 4},
    {UR, clobber, Uniform, quick_uniform, 3},

    {UP, guard, UniformVote, any, 5},
    {UP, read, UniformVote, {mma_units, UniformLoad}, 5},
    {UP, read, UniformVote, Branch, 2},
    {UP, guard, Uniform, any, 11},
    {UP, read, Uniform, {mma_units, UniformLoad}, 11},
    {UP, read, Uniform, Branch, 9},
    {UP, read, Uniform, uniform, 4},
    {UP, read, Uniform, any, 6},
    {UP, overwrite, Uniform, UniformVote, 7},
};

constexpr int role_count = int(Role::Clobber) + 1;

class Tables {
public:
    Tables() {
        for (int family = 0; family < family_count; ++family) {
            for (const Rule& rule : rules) {
                if (rule.families.contains(family)) apply(rule, rows_[family][int(rule.file)]);
            }
        }
    }

    struct Row {
        uint8_t cycles[unit_count][role_count] = {};
        int longest[2] = {1, 1};  // after a read, and after a write
    };
    const Row& row(int sm, File file, Unit writer) const {
        return rows_[int(family_of(sm))][int(file)][int(writer)];
    }

private:
    static void apply(const Rule& rule, std::span<Row> rows) {
        for (int writer = 0; writer < unit_count; ++writer) {
            if (!rule.writers.contains(writer)) continue;
            for (int consumer = 0; consumer < unit_count; ++consumer) {
                for (int role = 0; role < role_count; ++role) {
                    uint8_t& cycles = rows[writer].cycles[consumer][role];
                    if (cycles != 0 || !rule.consumers.contains(consumer) ||
                        !rule.roles.contains(role)) {
                        continue;
                    }
                    cycles = rule.cycles;
                    int& longest = rows[writer].longest[role != int(Role::Clobber)];
                    longest = std::max(longest, rule.cycles);
                }
            }
        }
    }

    Row rows_[family_count][4][unit_count];
};

const Tables& tables() {
    static const Tables built;
    return built;
}

}  // namespace

int latency(int sm, File file, Unit writer, Unit consumer, Role role) {
    return std::max<int>(1, tables().row(sm, file, writer).cycles[int(consumer)][int(role)]);
}

Horizons::Horizons(int sm) {
    for (int unit = 0; unit < unit_count; ++unit) {
        for (int file = 0; file < 4; ++file)
            std::copy_n(tables().row(sm, File(file), Unit(unit)).longest, 2, cycles_[unit][file]);
    }
}

}  // namespace lanefold::sass
