// The bit pattern of a float, as an unsigned integer that wraps.
#pragma once

#include "ir/operations.h"

namespace lanefold::math {

class Bits {
public:
    static Bits of(ir::Value real) {
        return Bits(bitcast(ir::integer_scalar(real.type().bits(), false), real));
    }

    ir::Value as_float() const {
        return bitcast(word_.type() == ir::Scalar::U32 ? ir::Scalar::F32 : ir::Scalar::F64, word_);
    }
    // As a Bool.
    ir::Value top_bit() const {
        return cast(ir::integer_scalar(word_.type().bits(), true), word_) < 0;
    }

    friend Bits operator&(Bits a, Bits b) { return Bits(a.word_ & b.word_); }
    friend Bits operator|(Bits a, Bits b) { return Bits(a.word_ | b.word_); }
    friend Bits operator^(Bits a, Bits b) { return Bits(a.word_ ^ b.word_); }
    friend Bits operator+(Bits a, Bits b) { return Bits(a.word_ + b.word_); }
    friend Bits operator-(Bits a, Bits b) { return Bits(a.word_ - b.word_); }
    // The count is positive and below the width.
    friend Bits operator<<(Bits a, int count) { return Bits(a.word_ << count); }
    friend Bits operator>>(Bits a, int count) { return Bits(a.word_ >> count); }

private:
    explicit Bits(ir::Value word) : word_(word) {}

    ir::Value word_;
};

}  // namespace lanefold::math
