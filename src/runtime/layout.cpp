#include "runtime/layout.h"

#include <algorithm>
#include <cstring>

namespace lanefold::runtime {
namespace {

// The axes along which the address changes, the shortest stride first.
std::vector<size_t> moving_axes(const Layout& layout) {
    std::vector<size_t> axes;
    for (size_t axis = 0; axis < layout.extents.size(); ++axis) {
        if (layout.extents[axis] > 1 && layout.strides[axis] != 0) axes.push_back(axis);
    }
    std::ranges::sort(axes, {}, [&](size_t axis) { return std::abs(layout.strides[axis]); });
    return axes;
}

int64_t reach(const Layout& layout, size_t axis) {
    return (layout.extents[axis] - 1) * layout.strides[axis];
}

}  // namespace

Layout Layout::in_lanes(const uint64_t* lanes, size_t rank, int item_bytes) {
    const uint64_t* strides = lanes + 1 + rank;
    return {lanes[0], item_bytes, {lanes + 1, strides}, {strides, strides + rank}};
}

bool Layout::is_empty() const { return std::ranges::count(extents, 0) > 0; }

uint64_t Layout::begin() const {
    if (is_empty()) return address;
    uint64_t lowest = address;
    for (size_t axis = 0; axis < extents.size(); ++axis)
        lowest += std::min<int64_t>(reach(*this, axis), 0);
    return lowest;
}

uint64_t Layout::end() const {
    if (is_empty()) return address;
    uint64_t highest = address;
    for (size_t axis = 0; axis < extents.size(); ++axis)
        highest += std::max<int64_t>(reach(*this, axis), 0);
    return highest + item_bytes;
}

bool Layout::has_aligned_strides(int64_t alignment) const {
    for (size_t axis = 0; axis < extents.size(); ++axis) {
        if (extents[axis] > 1 && strides[axis] % alignment != 0) return false;
    }
    return true;
}

bool Layout::is_disjoint() const {
    int64_t covered = item_bytes;
    for (const size_t axis : moving_axes(*this)) {
        if (std::abs(strides[axis]) < covered) return false;
        covered += std::abs(reach(*this, axis));
    }
    return true;
}

Layout Layout::packed() const {
    Layout result = *this;
    int64_t stride = item_bytes;
    for (const size_t axis : moving_axes(*this)) {
        result.strides[axis] = strides[axis] < 0 ? -stride : stride;
        stride *= extents[axis];
    }
    return result.moved_by(-result.begin());
}

Layout Layout::moved_by(uint64_t bytes) const {
    return {address + bytes, item_bytes, extents, strides};
}

void copy_elements(const Layout& to, const Layout& from) {
    if (to.is_empty()) return;
    std::vector<size_t> axes = moving_axes(to);
    int64_t run = to.item_bytes;  // bytes that follow each other in both
    while (!axes.empty() && to.strides[axes[0]] == run && from.strides[axes[0]] == run) {
        run *= to.extents[axes[0]];
        axes.erase(axes.begin());
    }

    std::vector<int64_t> subscripts(axes.size());
    uint64_t target = to.address;
    uint64_t source = from.address;
    for (;;) {
        std::memcpy(reinterpret_cast<void*>(target), reinterpret_cast<const void*>(source), run);
        size_t k = 0;
        for (; k < axes.size() && ++subscripts[k] == to.extents[axes[k]]; ++k) {
            subscripts[k] = 0;
            target -= reach(to, axes[k]);
            source -= reach(from, axes[k]);
        }
        if (k == axes.size()) return;
        target += to.strides[axes[k]];
        source += from.strides[axes[k]];
    }
}

}  // namespace lanefold::runtime
