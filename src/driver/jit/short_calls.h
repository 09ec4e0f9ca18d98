// Tells from the lengths of its arrays alone that a call ends within microseconds, so that it is
// not worth releasing a lock or watching for signals.
#pragma once

#include "ir/kernel.h"

namespace lanefold::driver {

class ShortCalls {
public:
    // Takes the front end's kernel, whose loops still count elements.
    explicit ShortCalls(const ir::Kernel& kernel);

    bool include(std::span<const uint64_t> lanes) const {
        for (const size_t lane : extent_lanes_) {
            if (lanes[lane] > longest_) return false;
        }
        return has_any_;
    }

private:
    std::vector<size_t> extent_lanes_;
    uint64_t longest_ = 1024;
    bool has_any_ = false;
};

}  // namespace lanefold::driver
