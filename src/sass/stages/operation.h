// What an instruction computes, for the integer arithmetic that makes shared-memory addresses and
// decides branches. Any other result is unknown.
#pragma once

#include <optional>

#include "sass/model/code.h"
#include "sass/stages/terms.h"

namespace lanefold::sass {

// The words of the stack that hold spilled registers take numbers that no predicate has.
inline constexpr Register first_spill = make_register(File::UP, 8);
inline constexpr int spill_words = 240;
constexpr bool is_predicate(Register reg) {
    return file_of(reg) == File::P || (file_of(reg) == File::UP && reg < first_spill);
}

// A register, a word of a constant bank, or a number.
struct Argument {
    enum class Kind : uint8_t { Number, Register, Parameter, Unknown };
    Kind kind = Kind::Number;
    bool is_predicate = false;
    bool negated = false;   // -x, or !p
    bool inverted = false;  // ~x
    Register reg = no_register;
    uint32_t number = 0;  // or the parameter's place, or the factor of an address's register
    uint32_t high = 0;    // a number's upper half
};

// Shared memory that an instruction touches: `bytes` at the sum of `parts`.
struct SharedAddress {
    std::vector<Argument> parts;
    int bytes = 0;
    int lanes = warp_size;       // those below this take part
    bool is_descriptor = false;  // of a warpgroup product's factor
};

struct Operation {
    enum class Code : uint8_t {
        Unknown,
        Move,
        Add,
        MultiplyAdd,
        ShiftAdd,
        Shift,
        Bits,
        Logic,
        Select,
        Compare,
        Limit,
        AddLimit,
        Dot,
        Absolute,
        Extend,
        Permute,
        Thread,
        Lane,
        Elect,
        FirstLane,
        Vote,
        Shuffle,
        PackPredicates,
        UnpackPredicates,
    };
    Code code = Code::Unknown;
    std::string_view modifiers;
    std::vector<Register> results;  // by position; no_register for RZ and PT
    std::vector<Argument> arguments;
    std::vector<SharedAddress> addresses;
    Operand spill;           // the words that it spills to or refills from, if any
    bool reads_row = false;  // threadIdx.y or .z
};

// It is LDL or STL.
bool uses_stack(const Kernel& kernel, const Instruction& instruction);
// The stack is only ever reached at fixed places, so its words are as good as registers.
bool has_plain_stack(const Kernel& kernel);

Operation operation_of(const Kernel& kernel, const Instruction& instruction, bool is_spill);

// The values of the registers that matter.
class Registers {
public:
    // `places` gives each register's index, or -1.
    Registers(const std::vector<int>& places, int count) : places_(&places), values_(count) {}

    bool holds(Register reg) const { return (*places_)[reg] >= 0; }
    Value operator[](Register reg) const { return values_[(*places_)[reg]]; }
    void set(Register reg, Value value) {
        if (holds(reg)) values_[(*places_)[reg]] = value;
    }

private:
    const std::vector<int>* places_;
    std::vector<Value> values_;
};

// `word` is 1 for the upper half of a pair.
Value value_of(const Argument& argument, const Registers& registers, Terms& terms, int word = 0);
Value value_of(const SharedAddress& address, const Registers& registers, Terms& terms);

// The results that are not unknown.
using Assignments = std::vector<std::pair<Register, Value>>;
void compute(const Operation& operation, const Registers& registers, Terms& terms,
             Assignments& out);

}  // namespace lanefold::sass
