// What is known about each opcode. A kernel with any other opcode or modifier is not checked.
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
    AroundPredicates,  // one, and the predicates straight before and after it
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
    PackedFloats,
    Mbarrier,
    Warpgroup,
    TensorCopy,
    BulkCopy,
    TensorMemory,
    TensorProduct,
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
    bool reads_uniform_late = false;
    // Separated by spaces. '#' stands for a number.
    std::string modifiers;

    bool takes(std::string_view modifier) const;
};

// Null when unknown. Where the first of `modifiers` is part of the name, as in SYNCS.ARRIVE, it
// is removed from them.
const Opcode* find_opcode(std::string_view name, std::string_view& modifiers);

}  // namespace lanefold::sass
