// The order in memory of an array's axes, and the order that NumPy gives a new array.
//
// NumPy sorts a new array's axes by the strides of its operands, passing over axes of length 1. So
// the order may hang on what is known only at run time. An array then takes its usual order, as a
// guess, which is right for its elements and keeps its strides simple. If the program could tell,
// by strides or by a view, the kernel is lowered again with such orders computed at run time.
#pragma once

#include "front/values/extents.h"

namespace lanefold::front {

Order c_order(size_t rank);
Order fortran_order(size_t rank);
bool is_c_order(const Order& order);  // surely, apart from strides of 0

Order order_of(const Array& view);
// For each axis, a value that is larger the further out the axis lies.
Values depths_of(const Array& view);
// Makes `order` hold for the view too, and tells whether it had to change.
bool widen(Order& order, const Array& view);

// A dense Op::Array.
Value laid_out(Scalar dtype, Value address, const Values& shape, const Order& order);
// Whether the depths of an order that is computed at run time differ from its usual axes.
Value is_unusual(const Order& order);
// False only if no two subscripts of the buffer, which is in memory, lead to the same bytes.
Value may_overlap_itself(const Buffer& buffer);

// The buffer's memory as loads and stores name it, and the subscripts that go with that. Its axes
// come in their order in memory, so that to the scheduler every array is in C order.
Value accessed_memory(const Buffer& buffer);
Values accessed_subscripts(const Buffer& buffer, std::span<const Value> subscripts);

// An array that stands for an order: its axes have length 2, and it has no elements to read.
Array model_of(ir::Context& context, const Order& order);

class Orders {
public:
    enum class Rule : uint8_t {
        Ufunc,  // operands broadcast together, and a stride of 0 has no say
        Copy,   // order="K", and the joining of arrays
    };

    // `is_seen` says that a guess could be seen, in this attempt at lowering or an earlier one.
    Orders(ir::Context& context, const Extents& extents, bool& is_seen)
        : context_(context), extents_(extents), is_seen_(is_seen), are_exact_(is_seen) {}

    // Tells whether an argument's length is 1 in every call of this code, if it is such a length.
    std::function<std::optional<bool>(Value)> is_one_in_call;

    // That of a new array of this shape, whose last axes are those of each operand.
    Order following(Rule rule, const std::vector<Array>& operands, const Values& shape);
    // The order of the first model where the condition holds, as it usually does.
    Order either(const std::function<Value()>& condition, const Array& usual, const Array& other);
    // The axes of one model around those of another.
    static Order around(const Array& outer, const Array& inner);

    // Notes that the program can see the array's order.
    void observe(const Array& array) { is_seen_ |= array.buffer->order.is_guess; }

private:
    Value is_long(Value extent);

    ir::Context& context_;
    const Extents& extents_;
    bool& is_seen_;
    bool are_exact_;
    ir::ValueMap<Value> is_long_;
};

}  // namespace lanefold::front
