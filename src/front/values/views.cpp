#include "front/values/views.h"

#include "front/values/emitter.h"

namespace lanefold::front {
namespace {

struct SliceBounds {
    Value low;
    Value high;  // included

    void extend(Value count, Value step) {
        const Value reach = (count - 1) * step;
        low = low + pick(step < 0, reach, reach.context().i64(0));
        high = high + pick(step < 0, reach.context().i64(0), reach);
    }
    Value meets(const SliceBounds& other) const {
        return (low <= other.high) & (other.low <= high);
    }
};

SliceBounds subscripts_along(const Array& array, int base) {
    SliceBounds interval{array.origin[base], array.origin[base]};
    for (const Axis& axis : array.axes) {
        if (axis.base == base) interval.extend(axis.extent, axis.step);
    }
    return interval;
}

SliceBounds bytes_of(const Array& array) {
    const Value memory = memory_of(array);
    const Value first = cast(Scalar::I64, address_of(memory));
    SliceBounds interval{first, first + (memory.type().bytes() - 1)};
    for (size_t axis = 0; axis < array.rank(); ++axis) {
        interval.extend(extents_of(memory)[axis], strides_of(memory)[axis]);
    }
    return interval;
}

}  // namespace

Array whole(std::shared_ptr<Buffer> buffer) {
    Array array{std::move(buffer)};
    for (Value extent : array.buffer->shape) {
        array.axes.push_back({extent, static_cast<int>(array.rank()), extent.context().i64(1)});
        array.origin.push_back(extent.context().i64(0));
    }
    return array;
}

Array view_of_memory(Value memory, Origins origins, std::string read_only, Order order) {
    const auto extents = extents_of(memory);
    return whole(std::make_shared<Buffer>(Buffer{memory.type().scalar,
                                                 {extents.begin(), extents.end()},
                                                 memory,
                                                 nullptr,
                                                 std::move(origins),
                                                 std::move(read_only),
                                                 std::move(order)}));
}

bool is_whole(const Array& array) {
    if (array.rank() != array.origin.size()) return false;
    for (size_t k = 0; k < array.rank(); ++k) {
        const Axis& axis = array.axes[k];
        if (axis.base != static_cast<int>(k) || axis.step.as_integer() != 1 ||
            array.origin[k].as_integer() != 0 || !axis.extent.is(array.buffer->shape[k])) {
            return false;
        }
    }
    return true;
}

Values locate(const Array& array, const Values& subscripts) {
    Values located = array.origin;
    for (size_t k = 0; k < array.rank(); ++k) {
        const Axis& axis = array.axes[k];
        if (axis.base >= 0) located[axis.base] = located[axis.base] + subscripts[k] * axis.step;
    }
    return located;
}

Array fix_axis(Array array, size_t axis, Value subscript) {
    array = slice_axis(std::move(array), axis, {subscript, {}, subscript.context().i64(1)});
    array.axes.erase(array.axes.begin() + axis);
    return array;
}

Array insert_axis(Array array, size_t axis, Value one) {
    array.axes.insert(array.axes.begin() + axis, {one, -1, one});
    return array;
}

Span clamp_slice(Value extent, Value start, Value stop, Value step) {
    ir::Context& context = extent.context();
    const auto margin = [](Value bound, int sign) -> std::optional<int64_t> {
        const auto constant = bound ? bound.as_integer() : 0;
        if (!constant || *constant < -ir::max_extent || *constant > ir::max_extent) return {};
        return *constant * sign >= (bound && sign < 0) ? std::optional(*constant * sign)
                                                       : std::nullopt;
    };
    // a[2:], a[1:-1] and a[:-2] get one node for their extent, so their shapes match by identity.
    if (const auto left = margin(start, 1), right = margin(stop, -1);
        left && right && step.as_integer() == 1) {
        const Value count = *left + *right == 0 ? extent : maximum(extent - (*left + *right), 0);
        return {context.i64(*left), count, step};
    }
    const Value falls = step < 0;
    const Value lowest = pick(falls, context.i64(-1), context.i64(0));
    const Value highest = pick(falls, extent - 1, extent);
    const auto clamp = [&](Value bound) {
        return pick(bound < 0, maximum(bound + extent, lowest), minimum(bound, highest));
    };
    const Value first = start ? clamp(start) : pick(falls, highest, lowest);
    const Value end = stop ? clamp(stop) : pick(falls, lowest, highest);
    if (step.as_integer() == -1 && !start && !stop) return {first, extent, step};
    const Value distance = maximum(pick(falls, first - end, end - first), 0);
    if (step.as_integer() == 1 || step.as_integer() == -1) return {first, distance, step};
    // A step beyond any extent picks one element, and would overflow as a stride.
    step = maximum(minimum(step, ir::max_extent), -ir::max_extent);
    return {first, ceildiv(distance, abs(step)), step};
}

Array slice_axis(Array array, size_t axis, const Span& span) {
    Axis& sliced = array.axes[axis];
    if (sliced.base >= 0) {
        array.origin[sliced.base] = array.origin[sliced.base] + span.start * sliced.step;
    }
    sliced = {span.count, sliced.base, sliced.step * span.step};
    return array;
}

Value memory_of(const Array& array) {
    const Value memory = array.buffer->memory;
    const auto buffer_strides = strides_of(memory);
    const Value zero = memory.context().i64(0);
    Value bytes = zero;
    for (size_t base = 0; base < array.origin.size(); ++base) {
        if (!array.origin[base].is(zero)) bytes = bytes + array.origin[base] * buffer_strides[base];
    }
    Values strides;
    for (const Axis& axis : array.axes) {
        strides.push_back(axis.base < 0 ? zero : axis.step * buffer_strides[axis.base]);
    }
    return ir::array(array.dtype(), offset(address_of(memory), bytes), array.shape(), strides);
}

Value product(ir::Context& context, const Values& factors) {
    Value result = context.i64(1);
    for (Value factor : factors) result = result * factor;
    return result;
}

Value may_overlap(const Array& a, const Array& b) {
    if (a.buffer != b.buffer) return bytes_of(a).meets(bytes_of(b));
    Value overlaps = a.buffer->memory.context().boolean(true);
    for (int base = 0; base < static_cast<int>(a.origin.size()); ++base) {
        const SliceBounds first = subscripts_along(a, base);
        const SliceBounds second = subscripts_along(b, base);
        // Two stretches of one axis nearly always meet, so the test would only cost code.
        if (first.low.is(first.high) || second.low.is(second.high)) {
            overlaps = overlaps & (first.low.is(second.low) ? overlaps : first.meets(second));
        }
    }
    return overlaps;
}

Value coincide(const Array& a, const Array& b) {
    const Value first = memory_of(a);
    const Value second = memory_of(b);
    ir::Context& context = first.context();
    if (a.rank() != b.rank() || first.type().bytes() != second.type().bytes()) {
        return context.boolean(false);
    }
    Value same = equal(cast(Scalar::I64, first[0]), cast(Scalar::I64, second[0]));
    for (size_t base = 0; a.buffer == b.buffer && base < a.origin.size(); ++base) {
        if (equal(a.origin[base], b.origin[base]).is_false()) return context.boolean(false);
    }
    for (size_t k = 1; k < first.operands().size(); ++k) same = same & equal(first[k], second[k]);
    return same;
}

}  // namespace lanefold::front
