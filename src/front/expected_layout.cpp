#include "front/expected_layout.h"

#include <algorithm>
#include <numeric>

namespace lanefold::front {

ExpectedOrder::ExpectedOrder(std::span<const uint64_t> lanes, int lane, int rank, int item_bytes)
    : lane_(lane), rank_(rank), item_bytes_(item_bytes), axes_(rank) {
    // Short axes fit many orders. C's and then Fortran's are those that later calls may share.
    std::iota(axes_.begin(), axes_.end(), 0);
    if (!nest_in(lanes, axes_)) std::reverse(axes_.begin(), axes_.end());
    if (!nest_in(lanes, axes_)) axes_ = by_stride(lanes);
    nests_ = nest_in(lanes, axes_);
}

bool ExpectedOrder::holds_in(std::span<const uint64_t> lanes) const {
    return nests_ ? nest_in(lanes, axes_) : !nest_in(lanes, by_stride(lanes));
}

bool ExpectedOrder::nest_in(std::span<const uint64_t> lanes, std::span<const int> axes) const {
    bool nest = true;
    uint64_t reach = item_bytes_;
    for (size_t place = axes.size(); place-- > 0;) {
        const uint64_t extent = lanes[lane_ + 1 + axes[place]];
        if (extent == 0) return true;
        nest &= extent == 1 || step(lanes, axes[place]) >= reach;
        reach += (extent - 1) * step(lanes, axes[place]);
    }
    return nest;
}

std::vector<int> ExpectedOrder::by_stride(std::span<const uint64_t> lanes) const {
    std::vector<int> axes(rank_);
    std::iota(axes.begin(), axes.end(), 0);
    std::sort(axes.begin(), axes.end(),
              [&](int a, int b) { return step(lanes, a) > step(lanes, b); });
    return axes;
}

uint64_t ExpectedOrder::step(std::span<const uint64_t> lanes, int axis) const {
    const uint64_t stride = lanes[lane_ + 1 + rank_ + axis];
    return static_cast<int64_t>(stride) < 0 ? -stride : stride;
}

}  // namespace lanefold::front
