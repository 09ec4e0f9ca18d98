// What the call that is being compiled for tells about the layouts of its arrays.
#include <algorithm>

#include "front/lowering/lowering.h"

namespace lanefold::front {

int Lowering::lane_of(Value parameter) const {
    const Values& lanes = lowered_.kernel.body.arguments;
    const auto found =
        std::find_if(lanes.begin(), lanes.end(), [&](Value lane) { return lane.is(parameter); });
    return found == lanes.end() ? -1 : static_cast<int>(found - lanes.begin());
}

bool Lowering::is_stretched(Value own, Value other) {
    Broadcast broadcast{lane_of(own), lane_of(other)};
    if (broadcast.lane < 0 || !invocation_.lanes) return false;
    broadcast.stretched = broadcast.is_stretched_in(*invocation_.lanes);
    const auto is_it = [&](const Broadcast& known) {
        return known.lane == broadcast.lane && known.partner == broadcast.partner;
    };
    if (std::none_of(lowered_.broadcasts.begin(), lowered_.broadcasts.end(), is_it)) {
        lowered_.broadcasts.push_back(broadcast);
    }
    return broadcast.stretched;
}

std::optional<bool> Lowering::lies_in_call(Value extent, uint64_t least, uint64_t most) {
    ExpectedRange range{lane_of(extent), least, most};
    if (range.lane < 0 || !invocation_.lanes) return {};
    range.is_inside = range.contains((*invocation_.lanes)[range.lane]);
    lowered_.ranges.push_back(range);
    return range.is_inside;
}

Object Lowering::as_constant(const Object& object) {
    const auto* number = object.as<Number>();
    if (!number || number->value.is(ir::Op::Literal) || !invocation_.lanes) return object;
    ir::ValueSet nodes;
    ir::collect(number->value, nodes);
    if (number->excess) ir::collect(number->excess, nodes);
    std::erase_if(nodes, [](Value node) { return !node.is(ir::Op::Variable); });
    // A version for each length of an array would be too many.
    const auto is_argument = [&](Value variable) {
        return lane_of(variable) >= 0 && variable.promise().max != ir::max_extent;
    };
    if (!std::ranges::all_of(nodes, is_argument)) return object;
    ir::Substitution known;
    for (const Value variable : nodes) {
        const uint64_t bits = (*invocation_.lanes)[lane_of(variable)];
        lowered_.ranges.push_back({lane_of(variable), bits, bits});
        known.set(variable, emitter.context.literal(variable.type(), bits));
    }
    if (number->excess && known(number->excess).as_integer() != 0) return object;
    return Number{known(number->value), number->weak};
}

Order Lowering::order_of_parameter(const Datum& datum) {
    Order order = datum.unit_axis == 0 ? fortran_order(datum.rank) : c_order(datum.rank);
    if (datum.unit_axis > 0) {
        std::rotate(order.axes.begin() + datum.unit_axis, order.axes.begin() + datum.unit_axis + 1,
                    order.axes.end());
    }
    const bool is_dense =
        datum.is_dense || datum.rank == 0 || (datum.rank == 1 && datum.unit_axis == 0);
    order.trust = is_dense ? Order::Nested : Order::Usual;
    if (!is_dense && invocation_.lanes) {
        const int item_bytes = ir::Type(datum.scalar).bytes() * (datum.is_complex ? 2 : 1);
        const ExpectedOrder& expected =
            lowered_.orders.emplace_back(*invocation_.lanes, datum.lane, datum.rank, item_bytes);
        if (expected.nests()) order = {expected.axes()};
    }
    if (datum.is_complex) order.axes.push_back(datum.rank);
    return order;
}

}  // namespace lanefold::front
