// The device memory that one call of a kernel can reach: its arguments, and what it allocates.
#pragma once

#include <vector>

#include "runtime/device.h"

namespace lanefold::runtime {

class DeviceHeap {
public:
    explicit DeviceHeap(Device& device) : device_(device) {}

    Device& device() const { return device_; }
    std::span<const std::shared_ptr<Buffer>> buffers() const { return buffers_; }

    void add(std::shared_ptr<Buffer> buffer) { buffers_.push_back(std::move(buffer)); }
    // Its address. Throws std::bad_alloc.
    uint64_t allocate(size_t bytes, bool zeroed);

    // The buffer that holds the address, or else one that ends there, or else null.
    std::shared_ptr<Buffer> owner_of(uint64_t address) const;
    Place locate(uint64_t address) const;

    // Drops the buffers added since `mark`, except those that `keep` points into.
    size_t mark() const { return buffers_.size(); }
    void release(size_t mark, std::span<const uint64_t> keep);

private:
    Device& device_;
    std::vector<std::shared_ptr<Buffer>> buffers_;
};

}  // namespace lanefold::runtime
