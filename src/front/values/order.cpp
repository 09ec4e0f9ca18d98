#include "front/values/order.h"

#include <algorithm>
#include <numeric>

#include "front/values/views.h"

namespace lanefold::front {
namespace {

using Rule = Orders::Rule;

bool is_short(const Axis& axis) { return axis.base < 0 || axis.extent.as_integer() == 1; }

std::vector<int> long_axes(const std::vector<int>& axes, const Array& view) {
    std::vector<int> kept;
    std::copy_if(axes.begin(), axes.end(), std::back_inserter(kept),
                 [&](int axis) { return !is_short(view.axes[axis]); });
    return kept;
}

Values usual_depths(ir::Context& context, const std::vector<int>& axes) {
    Values depths(axes.size());
    for (size_t place = 0; place < axes.size(); ++place) {
        depths[axes[place]] = context.i64(static_cast<int64_t>(axes.size() - place));
    }
    return depths;
}

// Nothing unless every depth is a constant.
std::optional<std::vector<int>> axes_by_depth(const Values& depths) {
    const auto is_known = [](Value depth) { return depth.is(ir::Op::Literal); };
    if (!std::all_of(depths.begin(), depths.end(), is_known)) return {};
    std::vector<int> axes = c_order(depths.size()).axes;
    std::ranges::sort(
        axes, {}, [&](int axis) { return std::pair(-depths[axis].as_integer().value(), axis); });
    return axes;
}

Order from_depths(Values depths, std::vector<int> usual) {
    if (auto axes = axes_by_depth(depths)) return {std::move(*axes)};
    return {std::move(usual), Order::Usual, std::move(depths)};
}

// What one operand says about the axes of a result.
struct Ballot {
    Values counts;  // whether it has a say on the axis
    Values depths;
};

Ballot ballot_of(const Array& operand, size_t rank, const Values& depths,
                 const std::function<Value(size_t axis)>& counts) {
    ir::Context& context = depths[0].context();
    Ballot ballot{Values(rank - operand.rank(), context.boolean(false)),
                  Values(rank - operand.rank(), context.i64(0))};
    for (size_t axis = 0; axis < operand.rank(); ++axis) {
        ballot.counts.push_back(is_short(operand.axes[axis]) ? context.boolean(false)
                                                             : counts(axis));
        ballot.depths.push_back(depths[axis]);
    }
    return ballot;
}

// NumPy's insertion sort, which gives each axis its depth. An axis moves past another if all who
// have a say on both want that, looks further if none has, and otherwise stops. A ufunc starts from
// the last axis and moves axes inward, and a copy does the opposite.
Values count_ballots(ir::Context& context, Rule rule, const std::vector<Ballot>& ballots) {
    const int rank = static_cast<int>(ballots[0].depths.size());
    const auto axis_at = [&](int turn) { return rule == Rule::Ufunc ? rank - 1 - turn : turn; };
    Values places;
    for (int turn = 0; turn < rank; ++turn) {
        Value barrier = context.i64(-1);
        Values is_decided;
        for (int earlier = 0; earlier < turn; ++earlier) {
            const auto [outer, inner] = std::minmax({axis_at(turn), axis_at(earlier)});
            Value has_say = context.boolean(false);
            Value stays = has_say;
            for (const auto& [counts, depths] : ballots) {
                const Value counts_both = counts[outer] & counts[inner];
                has_say = has_say | counts_both;
                stays = stays | (counts_both & (depths[inner] <= depths[outer]));
            }
            barrier = pick(stays, maximum(barrier, places[earlier]), barrier);
            is_decided.push_back(has_say);
        }
        Value place = context.i64(turn);
        for (int earlier = 0; earlier < turn; ++earlier) {
            const Value passes = is_decided[earlier] & (places[earlier] > barrier);
            place = pick(passes, minimum(place, places[earlier]), place);
        }
        for (Value& other : places) other = pick(other >= place, other + 1, other);
        places.push_back(place);
    }
    Values depths(rank);
    for (int turn = 0; turn < rank; ++turn) {
        depths[axis_at(turn)] = rule == Rule::Ufunc ? places[turn] + 1 : rank - places[turn];
    }
    return depths;
}

// Whether the operand has a say on every axis of the result that is longer than 1.
bool spans(const Array& operand, const Values& shape) {
    const size_t skipped = shape.size() - operand.rank();
    for (size_t axis = 0; axis < shape.size(); ++axis) {
        if (shape[axis].as_integer() == 1) continue;
        if (axis < skipped || !operand.axes[axis - skipped].extent.is(shape[axis])) return false;
    }
    return operand.buffer->order.trust == Order::Nested;
}

// Whether the operand's axes surely lie as the last ones of a result with these axes do.
bool agrees(Rule rule, const Array& operand, std::vector<int> axes) {
    const Order own = order_of(operand);
    if (own.trust > (rule == Rule::Ufunc ? Order::Repeating : Order::Nested)) return false;
    const int skipped = static_cast<int>(axes.size() - operand.rank());
    std::erase_if(axes, [&](int axis) { return axis < skipped; });
    for (int& axis : axes) axis -= skipped;
    return long_axes(axes, operand) == long_axes(own.axes, operand);
}

// The order of a result, if it is the same whichever lengths turn out to be 1.
std::optional<Order> certain_order(Rule rule, const std::vector<Array>& operands,
                                   const Values& shape) {
    const auto all_agree = [&](const Order& order) {
        return std::all_of(operands.begin(), operands.end(),
                           [&](const Array& operand) { return agrees(rule, operand, order.axes); });
    };
    if (all_agree(c_order(shape.size()))) return c_order(shape.size());
    for (const Array& operand : operands) {
        if (!spans(operand, shape)) continue;
        const int skipped = static_cast<int>(shape.size() - operand.rank());
        Order order = c_order(skipped);
        for (const int axis : order_of(operand).axes) order.axes.push_back(skipped + axis);
        if (is_c_order(order) || all_agree(order)) return order;  // C order wins any dispute
    }
    return {};
}

}  // namespace

Order c_order(size_t rank) {
    Order order{std::vector<int>(rank)};
    std::iota(order.axes.begin(), order.axes.end(), 0);
    return order;
}

Order fortran_order(size_t rank) {
    Order order = c_order(rank);
    std::reverse(order.axes.begin(), order.axes.end());
    return order;
}

bool is_c_order(const Order& order) {
    return order.trust != Order::Usual && std::is_sorted(order.axes.begin(), order.axes.end());
}

// Short axes stay where they are, and the others take the remaining places in the buffer's order.
Order order_of(const Array& view) {
    const Order& all = view.buffer->order;
    Order order = c_order(view.rank());
    const std::vector<int> places = long_axes(order.axes, view);
    auto place = places.begin();
    for (const int base : all.axes) {
        for (const int axis : places) {
            if (view.axes[axis].base == base) order.axes[*place++] = axis;
        }
    }
    order.trust = all.trust;
    order.is_guess = all.is_guess;
    order.is_part = all.is_part;
    if (all.depths.empty()) return order;
    if (places.size() < 2) {
        order.trust = Order::Nested;
    } else {
        order.depths = depths_of(view);
    }
    return order;
}

Values depths_of(const Array& view) {
    if (view.rank() == 0) return {};
    ir::Context& context = view.axes[0].extent.context();
    const Order& all = view.buffer->order;
    if (all.trust == Order::Nested) return usual_depths(context, order_of(view).axes);
    Values depths;
    if (all.depths.empty()) {
        for (Value stride : strides_of(memory_of(view))) depths.push_back(abs(stride));
        return depths;
    }
    for (const Axis& axis : view.axes) {
        depths.push_back(axis.base < 0 ? context.i64(0) : all.depths[axis.base]);
    }
    return depths;
}

bool widen(Order& order, const Array& view) {
    const Order own = order_of(view);
    const Order before = order;
    order.trust = std::max(order.trust, own.trust);
    order.is_guess |= own.is_guess;
    order.is_part &= own.is_part;
    if (long_axes(order.axes, view) != long_axes(own.axes, view)) {
        order.trust = Order::Usual;
        if (std::is_sorted(own.axes.begin(), own.axes.end())) order.axes = own.axes;
    }
    return order.trust != before.trust || order.is_guess != before.is_guess ||
           order.is_part != before.is_part || order.axes != before.axes;
}

Value laid_out(Scalar dtype, Value address, const Values& shape, const Order& order) {
    ir::Context& context = address.context();
    const Value item = context.i64(ir::Type(dtype).bytes());
    Values strides(shape.size(), item);
    if (order.depths.empty()) {
        for (size_t place = shape.size(); place-- > 1;) {
            const int inner = order.axes[place];
            strides[order.axes[place - 1]] = shape[inner] * strides[inner];
        }
        return ir::array(dtype, address, shape, strides);
    }
    for (size_t first = 0; first < shape.size(); ++first) {
        for (size_t second = first + 1; second < shape.size(); ++second) {
            const Value is_swapped = order.depths[first] < order.depths[second];
            strides[first] = strides[first] * pick(is_swapped, context.i64(1), shape[second]);
            strides[second] = strides[second] * pick(is_swapped, shape[first], context.i64(1));
        }
    }
    return ir::array(dtype, address, shape, strides);
}

Value is_unusual(const Order& order) {
    Value unusual = order.depths[0].context().boolean(false);
    for (size_t place = 1; place < order.axes.size(); ++place) {
        const int outer = order.axes[place - 1];
        const int inner = order.axes[place];
        const Value a = order.depths[outer];
        const Value b = order.depths[inner];
        unusual = unusual | (outer < inner ? a < b : a <= b);
    }
    return unusual;
}

// Only the caller can make such an array that may be written.
Value may_overlap_itself(const Buffer& buffer) {
    ir::Context& context = buffer.memory.context();
    Value overlaps = context.boolean(false);
    if (buffer.order.trust == Order::Nested || !buffer.origins.contains(callers_memory)) {
        return overlaps;
    }
    const auto strides = strides_of(buffer.memory);
    for (size_t axis = 0; axis < strides.size(); ++axis) {
        Value reach = context.i64(ir::Type(buffer.dtype).bytes());
        for (size_t other = 0; other < strides.size(); ++other) {
            if (other == axis) continue;
            const Value step = abs(strides[other]);
            reach = reach + pick(step <= abs(strides[axis]), (buffer.shape[other] - 1) * step,
                                 context.i64(0));
        }
        overlaps = overlaps | ((buffer.shape[axis] > 1) & (abs(strides[axis]) < reach));
    }
    for (Value extent : buffer.shape) overlaps = overlaps & (extent > 0);
    return overlaps;
}

Value accessed_memory(const Buffer& buffer) {
    return ir::array(buffer.dtype, address_of(buffer.memory),
                     accessed_subscripts(buffer, extents_of(buffer.memory)),
                     accessed_subscripts(buffer, strides_of(buffer.memory)));
}

Values accessed_subscripts(const Buffer& buffer, std::span<const Value> subscripts) {
    Values ordered;
    for (const int axis : buffer.order.axes) ordered.push_back(subscripts[axis]);
    return ordered;
}

Array model_of(ir::Context& context, const Order& order) {
    const Values shape(order.axes.size(), context.i64(2));
    const Value memory = laid_out(Scalar::U8, context.table(std::string(8, 0)), shape, order);
    return view_of_memory(memory, {}, "the model of an order", order);
}

Order Orders::following(Rule rule, const std::vector<Array>& operands, const Values& shape) {
    std::vector<Array> voters;
    bool is_guess = false;
    for (const Array& operand : operands) {
        const auto short_axes = std::count_if(operand.axes.begin(), operand.axes.end(), is_short);
        if (operand.rank() - short_axes < 2) continue;
        voters.push_back(operand);
        is_guess |= operand.buffer->order.is_guess;
    }
    if (auto order = certain_order(rule, voters, shape)) {
        order->is_guess = is_guess;
        return std::move(*order);
    }

    std::vector<Ballot> ballots;
    for (const Array& voter : voters) {
        const auto counts = [&](size_t axis) {
            return context_.boolean(!extents_.is_usually_one(voter.axes[axis].extent));
        };
        const Values depths = usual_depths(context_, order_of(voter).axes);
        ballots.push_back(ballot_of(voter, shape.size(), depths, counts));
    }
    std::vector<int> usual = axes_by_depth(count_ballots(context_, rule, ballots)).value();
    if (!are_exact_) return {.axes = std::move(usual), .is_guess = true};

    ballots.clear();
    for (const Array& voter : voters) {
        const Values depths = depths_of(voter);
        const bool may_repeat = rule == Rule::Ufunc && voter.buffer->order.depths.empty();
        const auto counts = [&](size_t axis) {
            const Value moves = may_repeat ? ne(depths[axis], 0) : context_.boolean(true);
            return moves & is_long(voter.axes[axis].extent);
        };
        ballots.push_back(ballot_of(voter, shape.size(), depths, counts));
    }
    return from_depths(count_ballots(context_, rule, ballots), std::move(usual));
}

Order Orders::either(const std::function<Value()>& condition, const Array& usual,
                     const Array& other) {
    Order order = order_of(usual);
    if (!widen(order, other) && order.trust == Order::Nested) return order;
    order = order_of(usual);
    if (!are_exact_) return {.axes = std::move(order.axes), .is_guess = true};
    const Value holds = condition();
    Values depths = depths_of(usual);
    const Values others = depths_of(other);
    for (size_t k = 0; k < depths.size(); ++k) depths[k] = pick(holds, depths[k], others[k]);
    return from_depths(std::move(depths), std::move(order.axes));
}

Order Orders::around(const Array& outer, const Array& inner) {
    std::vector<int> axes = order_of(outer).axes;
    for (const int axis : order_of(inner).axes) axes.push_back(int(outer.rank()) + axis);
    Values depths = depths_of(outer);
    for (Value& depth : depths) depth = depth + ir::max_extent;
    for (Value depth : depths_of(inner)) depths.push_back(depth);
    Order order = from_depths(std::move(depths), std::move(axes));
    order.is_guess = outer.buffer->order.is_guess || inner.buffer->order.is_guess;
    return order;
}

Value Orders::is_long(Value extent) {
    if (const auto known = is_long_.find(extent); known != is_long_.end()) return known->second;
    Value result = ne(extent, 1);
    if (const auto is_one = is_one_in_call(extent)) {
        result = context_.boolean(!*is_one);
    } else if (extent.is(ir::Op::Select) && extent[0].is(eq(extent[2], 1))) {
        result = is_long(extent[2]) | is_long(extent[1]);  // two lengths, broadcast together
    }
    return is_long_[extent] = result;
}

}  // namespace lanefold::front
