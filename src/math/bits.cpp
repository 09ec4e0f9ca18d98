#include "math/bits.h"

namespace lanefold::math {

using ir::Scalar;
using ir::Value;

Bits::Bits(Value real, bool has_int64)
    : low_(bitcast(ir::integer_scalar(real.type().bits(), false), real)) {
    if (has_int64 || low_.type() == Scalar::U32) return;
    high_ = cast(Scalar::U32, low_ >> 32);
    low_ = cast(Scalar::U32, low_);
}

Value Bits::as_float() const {
    const Value whole = high_ ? (cast(Scalar::U64, high_) << 32) | cast(Scalar::U64, low_) : low_;
    return bitcast(whole.type() == Scalar::U32 ? Scalar::F32 : Scalar::F64, whole);
}

Value Bits::top_bit() const {
    const Value word = high_ ? high_ : low_;
    return cast(ir::integer_scalar(word.type().bits(), true), word) < 0;
}

Bits Bits::wordwise(ir::Op op, const Bits& a, const Bits& b) {
    return {binary(op, a.low_, b.low_), a.high_ ? binary(op, a.high_, b.high_) : Value()};
}

Bits operator+(const Bits& a, const Bits& b) {
    Bits sum = Bits::wordwise(ir::Op::Add, a, b);
    if (sum.high_) sum.high_ = sum.high_ + cast(Scalar::U32, sum.low_ < a.low_);
    return sum;
}

Bits operator-(const Bits& a, const Bits& b) {
    Bits difference = Bits::wordwise(ir::Op::Sub, a, b);
    if (difference.high_) difference.high_ = difference.high_ - cast(Scalar::U32, a.low_ < b.low_);
    return difference;
}

Bits operator<<(const Bits& a, int count) {
    if (!a.high_) return {a.low_ << count, Value()};
    if (count >= 32) return {a.low_.context().literal(Scalar::U32, 0), a.low_ << (count - 32)};
    return {a.low_ << count, (a.high_ << count) | (a.low_ >> (32 - count))};
}

Bits operator>>(const Bits& a, int count) {
    if (!a.high_) return {a.low_ >> count, Value()};
    if (count >= 32) return {a.high_ >> (count - 32), a.low_.context().literal(Scalar::U32, 0)};
    return {(a.low_ >> count) | (a.high_ << (32 - count)), a.high_ >> count};
}

}  // namespace lanefold::math
