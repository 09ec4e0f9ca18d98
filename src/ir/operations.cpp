#include "ir/operations.h"

#include <algorithm>
#include <array>

#include "ir/evaluate.h"

namespace lanefold::ir {
namespace {

Value fold_literals(Op op, Type type, std::span<const Value> operands, uint64_t payload) {
    const auto is_literal = [](Value value) { return value.is(Op::Literal); };
    if (!std::all_of(operands.begin(), operands.end(), is_literal)) return {};
    Context& context = operands[0].context();
    if (op == Op::Splat || op == Op::Extract) return context.literal(type, operands[0].payload());
    // A float Call waits for `lower-math`, so that a constant gets the same bits as a variable.
    if (op > Op::Offset || (op == Op::Call && type.is_float()) || operands.size() > 4) return {};
    if (type.is_half() && op != Op::Cast && op != Op::Bitcast) return {};
    std::array<uint64_t, 4> lanes{};
    for (size_t k = 0; k < operands.size(); ++k) lanes[k] = operands[k].payload();
    const Scalar operand = (op == Op::Call ? operands.back() : operands[0]).type().scalar;
    return context.literal(
        type, evaluate(op, type.scalar, operand, {lanes.data(), operands.size()}, payload));
}

Value fold_identity(Op op, Type type, std::span<const Value> operands) {
    const Value a = operands[0];
    const Value b = operands.size() > 1 ? operands[1] : a;
    const auto other_than = [&](int64_t neutral) {
        return b.as_integer() == neutral ? a : a.as_integer() == neutral ? b : Value();
    };
    switch (op) {
    case Op::Add:
    case Op::Xor: return other_than(0);
    case Op::Mul: return other_than(1);
    case Op::Sub:
    case Op::Shl:
    case Op::Shr:
    case Op::Offset: return b.as_integer() == 0 ? a : Value();
    case Op::FloorDiv: return b.as_integer() == 1 ? a : Value();
    case Op::And:
        return type.is_bool() ? (a.is_false() ? a : b.is_false() ? b : other_than(1)) : Value();
    case Op::Or: return a.is_true() ? a : b.is_true() ? b : other_than(0);
    case Op::Select: return a.is_true() ? b : a.is_false() ? operands[2] : Value();
    case Op::Cast:
    case Op::Bitcast:
    case Op::Splat:
    case Op::Ramp:
    case Op::Extract:
    case Op::Reduce: return a.type() == type ? a : Value();
    default: return {};
    }
}

}  // namespace

Value make(Op op, Type type, std::span<const Value> operands, uint64_t payload) {
    if (Value folded = fold_literals(op, type, operands, payload)) return folded;
    if (Value folded = fold_identity(op, type, operands)) return folded;
    return operands[0].context().intern(op, type, operands, payload);
}

Value remake(Value like, std::span<const Value> operands) {
    const auto old = like.operands();
    if (std::equal(old.begin(), old.end(), operands.begin(), std::equal_to<Value>())) return like;
    Context& context = like.context();
    const Position outer = context.position;
    context.position = like.position();
    const Value made = make(like.op(), like.type(), operands, like.payload());
    context.position = outer;
    return made;
}

Value Operand::typed_like(Value other) const {
    if (value_) return value_;
    Context& context = other.context();
    return is_real_ ? context.real(other.type(), real_) : context.integer(other.type(), integer_);
}

Value unary(Op op, Value a) { return make(op, a.type(), {&a, 1}); }

Value binary(Op op, Operand a, Operand b) {
    const Value typed = a.value() ? a.value() : b.value();
    const Type type = is_comparison(op) ? typed.type().with_scalar(Scalar::Bool) : typed.type();
    return make(op, type, std::array{a.typed_like(typed), b.typed_like(typed)});
}

Value ceildiv(Value a, Operand positive) {
    const Value divisor = positive.typed_like(a);
    return floordiv(a + (divisor - 1), divisor);
}

Value fma(Operand a, Operand b, Operand c) {
    const Value typed = a.value() ? a.value() : b.value() ? b.value() : c.value();
    return make(Op::Fma, typed.type(),
                std::array{a.typed_like(typed), b.typed_like(typed), c.typed_like(typed)});
}

Value select(Value condition, Operand if_true, Operand if_false) {
    const Value typed = if_true.value() ? if_true.value() : if_false.value();
    return make(Op::Select, typed.type(),
                std::array{condition, if_true.typed_like(typed), if_false.typed_like(typed)});
}

Value cast(Scalar to, Value value) {
    return make(Op::Cast, value.type().with_scalar(to), {&value, 1});
}

Value bitcast(Scalar to, Value value) {
    return make(Op::Bitcast, value.type().with_scalar(to), {&value, 1});
}

Value call(Function function, std::span<const Value> operands) {
    return make(Op::Call, operands[0].type(), operands, static_cast<uint64_t>(function));
}

Value excess(Op op, Operand a, Operand a_excess, Operand b, Operand b_excess) {
    const Value typed = a.value() ? a.value() : b.value();
    return make(op, typed.type(),
                std::array{a.typed_like(typed), a_excess.typed_like(typed), b.typed_like(typed),
                           b_excess.typed_like(typed)});
}

Value splat(Value scalar, int lanes) {
    return make(Op::Splat, scalar.type().with_lanes(lanes), {&scalar, 1});
}

Value ramp(Value base, Operand stride, int lanes) {
    return make(Op::Ramp, base.type().with_lanes(lanes), std::array{base, stride.typed_like(base)});
}

Value extract(Value vector, int lane) {
    return make(Op::Extract, vector.type().scalar, {&vector, 1}, lane);
}

Value shuffle(Value a, Value b, std::vector<int> lanes) {
    const int width = a.type().lanes;
    if (lanes.size() == 1) return extract(lanes[0] < width ? a : b, lanes[0] % width);
    const Type type = a.type().with_lanes(static_cast<int>(lanes.size()));
    return make(Op::Shuffle, type, std::array{a, b}, a.context().pattern(std::move(lanes)));
}

Value reduce(Op op, Value vector) {
    return make(Op::Reduce, vector.type().scalar, {&vector, 1}, static_cast<uint64_t>(op));
}

Value active_lanes(Value base, Value count, int lanes) {
    return make(Op::ActiveLanes, {Scalar::Bool, lanes}, std::array{base, count});
}

Value scaled(Value number) { return unary(Op::Scaled, number); }

Value trip_count(Value begin, Value end, Value step) {
    // The distance between two I64 values always fits a U64.
    const Value rising = step > 0;
    const Value low = select(rising, begin, end);
    const Value high = select(rising, end, begin);
    const Value distance = cast(Scalar::U64, high - low);
    const Value trips = floordiv(distance - 1, cast(Scalar::U64, abs(step))) + 1;
    return select(low < high, cast(begin.type().scalar, minimum(trips, INT64_MAX)), 0);
}

Value offset(Value pointer, Value bytes) {
    return make(Op::Offset, Scalar::Pointer, std::array{pointer, bytes});
}

Value array(Scalar element, Value address, std::span<const Value> extents,
            std::span<const Value> byte_strides) {
    Values operands{address};
    operands.insert(operands.end(), extents.begin(), extents.end());
    operands.insert(operands.end(), byte_strides.begin(), byte_strides.end());
    return make(Op::Array, element, operands);
}

Value row_major_array(Scalar element, Value address, std::span<const Value> extents) {
    Values strides(extents.size());
    Value stride = address.context().i64(Type(element).bytes());
    for (size_t axis = extents.size(); axis-- > 0;) {
        strides[axis] = stride;
        if (axis > 0) stride = extents[axis] * stride;
    }
    return array(element, address, extents, strides);
}

}  // namespace lanefold::ir
