// What the code for a call takes for granted about its arrays. Another call may use that code only
// if the same holds for it.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

namespace lanefold::front {

// The order in memory of an argument's axes.
//
// Axes nest if one step along each passes all that the axes inside it reach, as in every slice of a
// dense array. Axes of length 1 nest anywhere. A stride of 0, or windows that overlap, never do.
class ExpectedOrder {
public:
    // That of the array whose address is in `lane`.
    ExpectedOrder(std::span<const uint64_t> lanes, int lane, int rank, int item_bytes);

    bool nests() const { return nests_; }
    const std::vector<int>& axes() const { return axes_; }  // outermost first, if they nest
    bool holds_in(std::span<const uint64_t> lanes) const;

private:
    bool nest_in(std::span<const uint64_t> lanes, std::span<const int> axes) const;
    std::vector<int> by_stride(std::span<const uint64_t> lanes) const;
    uint64_t step(std::span<const uint64_t> lanes, int axis) const;

    int lane_;
    int rank_;
    int item_bytes_;
    std::vector<int> axes_;
    bool nests_;
};

// Whether a lane lies in a range. The value of an axis that is an argument counts so, a length of 1
// where that decides the order of a new array, and a size that chooses an algorithm.
struct ExpectedRange {
    int lane;
    uint64_t least;
    uint64_t most;
    bool is_inside = true;

    bool contains(uint64_t value) const { return least <= value && value <= most; }
    bool holds_in(std::span<const uint64_t> lanes) const {
        return contains(lanes[lane]) == is_inside;
    }
};

}  // namespace lanefold::front
