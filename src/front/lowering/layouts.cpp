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

std::optional<bool> Lowering::is_one_in_call(Value extent) {
    const int lane = lane_of(extent);
    if (lane < 0 || !invocation_.lanes) return {};
    lowered_.lengths.push_back({lane, (*invocation_.lanes)[lane] == 1});
    return lowered_.lengths.back().is_one;
}

Order Lowering::order_of_parameter(const Datum& datum) {
    Order order = datum.unit_axis == 0 ? fortran_order(datum.rank) : c_order(datum.rank);
    if (datum.unit_axis > 0) {
        std::rotate(order.axes.begin() + datum.unit_axis, order.axes.begin() + datum.unit_axis + 1,
                    order.axes.end());
    }
    const bool is_dense = datum.rank == 0 || (datum.rank == 1 && datum.unit_axis == 0);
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
