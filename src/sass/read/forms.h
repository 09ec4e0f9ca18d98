// What an opcode and its modifiers say about an instruction, before its operands are read.
#pragma once

#include <array>

#include "sass/model/opcodes.h"
#include "sass/read/syntax.h"

namespace lanefold::sass {

// The registers in each operand. Slots count the operands that are not predicates.
using SlotWidths = std::array<uint8_t, 10>;

struct Form {
    const Opcode* opcode = nullptr;
    Unit unit = Unit::Alu;
    Effect effect = Effect::None;
    Queue reads_in = Queue::None;
    Queue lands_in = Queue::None;
    bool variable_latency = false;
    bool fixed_latency = false;
    bool conditional = false;
    bool orders = false;
    bool long_addresses = false;
    bool split_data = false;  // a 256-bit access names two quads
    int unused_slot = -1;     // of the reuse cache's A, B and C
    SlotWidths widths{};
};

// Throws Unknown.
Form form_of(const Statement& statement, int sm);

[[noreturn]] void unknown_form(const Statement& statement);

}  // namespace lanefold::sass
