// Lays a launch's groups and threads over a box of iterations.
//
// Code is compiled for all shapes at once, so the host picks a group's shape for each launch:
// a power of two along each axis, and no wider than the axis needs.
#pragma once

#include <functional>

#include "ir/builder.h"

namespace lanefold::schedule::gpu {

// A branch with no results.
void build_if(
    ir::Builder& build, ir::Value condition, const std::function<void()>& if_true,
    const std::function<void()>& if_false = [] {});

// One whose second side `explain` passes over.
void build_usually(ir::Builder& build, ir::Value condition, const std::function<void()>& usual,
                   const std::function<void()>& otherwise);

using LaunchBody = std::function<void(ir::Value group, ir::Value thread)>;
void build_launch(ir::Builder& build, ir::Value groups, int threads, const LaunchBody& body);

// Memory for each group. It goes at the head of the launch's body, which `launch` appends to.
ir::Value shared_array(ir::Block& launch_body, ir::Context& context, ir::Scalar element,
                       const std::vector<int64_t>& extents);
// The type in which shared memory holds an element, since not every device has narrow ones there.
ir::Scalar in_shared_memory(ir::Type element);
// A barrier that orders shared memory alone, so that loads from the device stay in flight.
void shared_barrier(ir::Builder& build);

// All of these are I64 values for the host.
ir::Value bits_to_count(ir::Value count);             // the least b with 2^b >= count
ir::Value pieces(ir::Value count, ir::Operand size);  // of a count that is not negative

class Grid {
public:
    struct Axis {
        ir::Value extent;  // at least 1
        ir::Value width;   // threads of one group
        ir::Value groups;
        ir::Value bits;  // of the width
    };

    // A group has 2^thread_bits threads. They go first to `lane_axis`, up to 32 unless
    // more are left over, and then to the others from the last to the first.
    Grid(const ir::Values& extents, size_t lane_axis, ir::Value thread_bits);

    void limit_groups(ir::Value most);  // threads then need loops to cover the box
    // Their number, after a check that a launch can have so many.
    ir::Value count_groups(ir::Builder& build) const;

    const Axis& operator[](size_t axis) const { return axes_[axis]; }

    // Where a thread stands along each axis, as U32s.
    struct Place {
        ir::Value group;
        ir::Value thread;
    };
    std::vector<Place> locate(ir::Value group, ir::Value thread) const;
    // group * span + thread, as an I64.
    static ir::Value number(const Place& place, ir::Value span);

private:
    std::vector<Axis> axes_;
    std::vector<size_t> order_;  // from the lane axis outward
};

}  // namespace lanefold::schedule::gpu
