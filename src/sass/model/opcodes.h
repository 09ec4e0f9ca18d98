// What is known about each opcode. A kernel with any other opcode is not checked.
#pragma once

#include <string_view>

#include "sass/model/code.h"

namespace lanefold::sass {

// Which operands are results.
enum class Results : uint8_t {
    None,
    One,
    Two,
    WithCarries,     // one, and the predicates straight after it
    AfterPredicate,  // one, or two when the first is a predicate
    AllButLast,
};

// The rule that gives each register operand's width.
enum class Widths : uint8_t {
    Single,
    Pairs,
    Sized,  // by a modifier such as .64, which addresses and predicates ignore
    Multiply,
    SpecialPair,
    FloatToFloat,
    FloatToInteger,
    IntegerToFloat,
    Match,
    Matrices,
    Mma,
    Texture,
    Surface,
};

struct Opcode {
    Unit unit = Unit::Alu;
    Results results = Results::One;
    Widths widths = Widths::Single;
    Effect effect = Effect::None;
    bool variable_latency = false;
    Queue reads_in = Queue::None;
    Queue lands_in = Queue::None;
    uint8_t minimum_stall = 1;
    bool must_drain = false;
    // The bit of the encoding that holds the memory descriptor, which sm_8x listings omit.
    uint8_t descriptor_bit = 0;
};

// `name` has no modifiers. Null when unknown.
const Opcode* find_opcode(std::string_view name);

// One shape of matrix product: its unit, and the registers in its A, B and 32-bit C operands.
struct MmaShape {
    std::string_view opcode;
    std::string_view shape;
    std::string_view type;  // empty for any other
    bool sparse;
    Unit unit;
    uint8_t a, b, c;
};
std::span<const MmaShape> mma_shapes();

}  // namespace lanefold::sass
