// The bit pattern of a float, as an unsigned integer that wraps.
//
// On a machine without 64-bit integers a float64 is held as two 32-bit words. A U64 then appears
// only in the two idioms that unpack and pack them, which an emitter turns into one bitcast each.
#pragma once

#include "ir/operations.h"

namespace lanefold::math {

class Bits {
public:
    Bits(ir::Value real, bool has_int64);

    ir::Value as_float() const;
    ir::Value top_bit() const;  // as a Bool

    friend Bits operator&(const Bits& a, const Bits& b) { return wordwise(ir::Op::And, a, b); }
    friend Bits operator|(const Bits& a, const Bits& b) { return wordwise(ir::Op::Or, a, b); }
    friend Bits operator^(const Bits& a, const Bits& b) { return wordwise(ir::Op::Xor, a, b); }
    friend Bits operator+(const Bits& a, const Bits& b);
    friend Bits operator-(const Bits& a, const Bits& b);
    // The count is positive and below the width.
    friend Bits operator<<(const Bits& a, int count);
    friend Bits operator>>(const Bits& a, int count);

private:
    Bits(ir::Value low, ir::Value high) : low_(low), high_(high) {}
    static Bits wordwise(ir::Op op, const Bits& a, const Bits& b);

    ir::Value low_;
    ir::Value high_;  // null when one word holds it all
};

}  // namespace lanefold::math
