// Builds pure values with the notation of arithmetic. A plain number takes the other operand's
// type.
#pragma once

#include <type_traits>

#include "ir/value.h"

namespace lanefold::ir {

// Folds literal operands and the few identities that need no analysis (integer x + 0 and x * 1,
// Bool constants, a decided Select, a Cast to the same type), then interns the node.
Value make(Op op, Type type, std::span<const Value> operands, uint64_t payload = 0);

// `like` over other operands, of the same types as before.
Value remake(Value like, std::span<const Value> operands);

// A value, or a number that waits for a type.
class Operand {
public:
    Operand(Value value) : value_(value) {}
    Operand(double number) : real_(number), is_real_(true) {}
    template <class Integer>
        requires std::is_integral_v<Integer>
    Operand(Integer number) : integer_(static_cast<int64_t>(number)) {}

    Value value() const { return value_; }
    Value typed_like(Value other) const;

private:
    Value value_;
    int64_t integer_ = 0;
    double real_ = 0;
    bool is_real_ = false;
};

Value unary(Op op, Value a);
Value binary(Op op, Operand a, Operand b);

inline Value operator+(Operand a, Operand b) { return binary(Op::Add, a, b); }
inline Value operator-(Operand a, Operand b) { return binary(Op::Sub, a, b); }
inline Value operator*(Operand a, Operand b) { return binary(Op::Mul, a, b); }
inline Value operator/(Operand a, Operand b) { return binary(Op::Div, a, b); }
inline Value operator&(Operand a, Operand b) { return binary(Op::And, a, b); }
inline Value operator|(Operand a, Operand b) { return binary(Op::Or, a, b); }
inline Value operator^(Operand a, Operand b) { return binary(Op::Xor, a, b); }
inline Value operator<<(Operand a, Operand b) { return binary(Op::Shl, a, b); }
inline Value operator>>(Operand a, Operand b) { return binary(Op::Shr, a, b); }
inline Value operator<(Operand a, Operand b) { return binary(Op::Lt, a, b); }
inline Value operator<=(Operand a, Operand b) { return binary(Op::Le, a, b); }
inline Value operator>(Operand a, Operand b) { return binary(Op::Lt, b, a); }
inline Value operator>=(Operand a, Operand b) { return binary(Op::Le, b, a); }
inline Value operator-(Value a) { return unary(Op::Neg, a); }
// Logical negation too: `!value` keeps its C++ meaning, a test for the null handle.
inline Value operator~(Value a) { return unary(Op::Not, a); }

inline Value eq(Operand a, Operand b) { return binary(Op::Eq, a, b); }
inline Value ne(Operand a, Operand b) { return binary(Op::Ne, a, b); }
inline Value floordiv(Operand a, Operand b) { return binary(Op::FloorDiv, a, b); }
inline Value mod(Operand a, Operand b) { return binary(Op::Mod, a, b); }
inline Value minimum(Operand a, Operand b) { return binary(Op::Min, a, b); }
inline Value maximum(Operand a, Operand b) { return binary(Op::Max, a, b); }
inline Value copysign(Operand a, Operand b) { return binary(Op::CopySign, a, b); }
inline Value abs(Value a) { return unary(Op::Abs, a); }
inline Value sqrt(Value a) { return unary(Op::Sqrt, a); }

Value ceildiv(Value a, Operand positive);  // for an `a` far from overflow
Value fma(Operand a, Operand b, Operand c);
Value select(Value condition, Operand if_true, Operand if_false);
Value cast(Scalar to, Value value);
Value bitcast(Scalar to, Value value);
Value call(Function function, std::span<const Value> operands);
Value excess(Op op, Operand a, Operand a_excess, Operand b, Operand b_excess);

Value splat(Value scalar, int lanes);  // the identity for one lane
Value ramp(Value base, Operand stride, int lanes);
Value extract(Value vector, int lane);
Value shuffle(Value a, Value b, std::vector<int> lanes);
Value reduce(Op op, Value vector);
Value active_lanes(Value base, Value count, int lanes);
Value scaled(Value number);

// len(range(begin, end, step)) for a step that is not 0, capped at INT64_MAX.
Value trip_count(Value begin, Value end, Value step);

Value offset(Value pointer, Value bytes);
Value array(Scalar element, Value address, std::span<const Value> extents,
            std::span<const Value> byte_strides);
Value row_major_array(Scalar element, Value address, std::span<const Value> extents);

// The parts of an Op::Array.
inline size_t rank_of(Value array) { return array.operands().size() / 2; }
// The pointer that an address is an offset from.
inline Value root_of(Value address) {
    while (address.is(Op::Offset)) address = address[0];
    return address;
}

// The class of memory that an address is in, or 0: see Op::Owned.
inline uint64_t owner_of(Value address) {
    return root_of(address).is(Op::Owned) ? root_of(address).payload() : 0;
}

inline Value address_of(Value array) { return array[0]; }
inline std::span<const Value> extents_of(Value array) {
    return array.operands().subspan(1, rank_of(array));
}
inline std::span<const Value> strides_of(Value array) {
    return array.operands().subspan(1 + rank_of(array));
}

}  // namespace lanefold::ir
