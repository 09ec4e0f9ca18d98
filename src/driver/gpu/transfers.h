// The copies around one call on a GPU: host arrays go to the device, and results come back.
//
// Arrays that share memory on the host share it in the same way on the device. Only the elements of
// arrays that the kernel may write are copied back, and never the gaps between them. An array
// that the kernel overwrites unread is not uploaded.
#pragma once

#include <map>

#include "driver/specialization.h"
#include "runtime/device.h"

namespace lanefold::driver {

struct ArrayArgument {
    size_t lane;  // of its address, which its extents and strides follow
    size_t rank;
    int item_bytes;
    int alignment;                            // the size of an item, or of a complex one's parts
    std::shared_ptr<runtime::Buffer> buffer;  // null for an array on the host
};

// The arrays among a call's results that stay on the device, by the lane of their address.
using ResidentResults = std::map<size_t, std::shared_ptr<runtime::Buffer>>;

// Runs a kernel that was compiled for the device, whose mutex the caller holds. A result that
// points into a host argument gets the host's address. New arrays stay on the device if any
// argument is there, and else join the outcome's allocations. Throws std::invalid_argument for an
// array whose elements cannot be aligned.
std::pair<ir::Outcome, ResidentResults> run_with_transfers(const Specialization& code,
                                                           runtime::Device& device,
                                                           std::span<const uint64_t> lanes,
                                                           std::span<const ArrayArgument> arrays);

}  // namespace lanefold::driver
