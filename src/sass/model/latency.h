// How many cycles must pass between two instructions when nothing but stalls orders them.
#pragma once

#include "sass/model/code.h"

namespace lanefold::sass {

// From setting a barrier to waiting on it.
inline constexpr int barrier_set_cycles = 2;
// From BAR to the next instruction that is not plain arithmetic.
constexpr int block_barrier_cycles(int sm) { return sm == 75 ? 5 : 6; }
// No latency is longer.
inline constexpr int max_latency = 30;

// The unit whose timing `reg`, a part of the result `result`, has.
inline Unit writer_of(const Instruction& producer, const Operand& result, Register reg) {
    const bool is_low = producer.unit == Unit::Wide && result.count == 2 && reg == result.first;
    return is_low ? Unit::WideLow : producer.unit;
}

// From a write to a register of `file` until `consumer` may use it in `role`. For a Clobber,
// from a read of it by `writer`.
int latency(int sm, File file, Unit writer, Unit consumer, Role role);

class Horizons {
public:
    explicit Horizons(int sm);

    // The most that any later instruction needs on account of an operand of `unit`.
    int longest(Unit unit, const Operand& operand) const {
        return cycles_[int(unit)][int(file_of(operand.first))][operand.is_result()];
    }

private:
    uint8_t cycles_[unit_count][4][2];
};

}  // namespace lanefold::sass
