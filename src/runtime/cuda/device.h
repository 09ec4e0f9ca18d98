// NVIDIA cards, through the driver API.
//
// Work goes to the legacy default stream of the card's primary context. That is where PyTorch and
// CuPy put theirs unless told otherwise, so the memory and the order of work are shared with them.
#pragma once

#include <vector>

#include "runtime/device.h"

namespace lanefold::runtime::cuda {

std::vector<Capabilities> list_devices();
std::unique_ptr<Device> open(int ordinal);

// The newest CUDA release whose code the driver loads, such as 13.
int driver_release();

// Another library's memory on a CUDA device. The buffer waits for the queue, then drops `owner`.
std::shared_ptr<Buffer> borrow(Device& device, uint64_t address, size_t bytes,
                               std::shared_ptr<void> owner);

}  // namespace lanefold::runtime::cuda
