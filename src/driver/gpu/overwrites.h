// Finds the arrays that a kernel fills from end to end, whose old contents need not go to a device.
#pragma once

#include <optional>
#include <vector>

#include "ir/kernel.h"
#include "runtime/layout.h"

namespace lanefold::driver {

// A nest that stores at every combination of its indices, which start at 0.
struct Sweep {
    struct Word {
        std::optional<size_t> lane;  // of the call, or else it is the literal
        int64_t literal = 0;
    };
    struct Axis {
        Word count, stride;
        size_t depth;  // of its loop in the nest
    };

    int item_bytes;
    std::vector<Axis> axes;

    bool covers(const runtime::Layout& array, std::span<const uint64_t> lanes) const;
};

// Unless the kernel raises, it runs at least one of these from the address in that parameter. There
// are none if that cannot be shown.
std::vector<Sweep> sweeps_of(const ir::Kernel& kernel, size_t parameter);

}  // namespace lanefold::driver
