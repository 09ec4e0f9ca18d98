// Compiles in the lengths of short axes, such as colours, coordinates and the sides of small
// matrices, when a call has much data. So it does a small int, such as a radius, that alone bounds
// an inner loop. Loops over them are then unrolled, their temporaries lie in
// registers, and the loop around them can take the lanes. Another length compiles anew.
#pragma once

#include "front/lower.h"

namespace lanefold::driver {

class ShortAxes {
public:
    ShortAxes() = default;
    // Changes the front end's kernel to suit the invocation's call, if it has one.
    ShortAxes(const front::Invocation& invocation, ir::Kernel& kernel);

    bool suit(std::span<const uint64_t> lanes) const {
        return (axes_.empty() && counts_.empty()) || have_their_lengths(lanes);
    }

private:
    struct Array {
        size_t first;  // the lane of its first extent
        size_t rank;
    };
    struct Axis {
        Array array;
        size_t number;
        bool bounds_a_loop;   // inside another; else it follows an equal axis that does
        uint64_t length = 0;  // or 0 if it is not compiled in
    };

    void gather(const front::Datum& datum);
    bool have_their_lengths(std::span<const uint64_t> lanes) const;
    bool has_much_data(std::span<const uint64_t> lanes) const;
    uint64_t length_to_fix(const Axis& axis, std::span<const uint64_t> lanes) const;

    std::vector<Array> arrays_;
    std::vector<Axis> axes_;
    std::vector<std::pair<size_t, uint64_t>> counts_;  // their lanes, and as `length`
    // The strides over those axes are compiled in with them, by their lanes.
    std::vector<std::pair<size_t, uint64_t>> strides_;
};

}  // namespace lanefold::driver
