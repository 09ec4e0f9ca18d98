#include "runtime/device_heap.h"

#include <algorithm>

namespace lanefold::runtime {

uint64_t DeviceHeap::allocate(size_t bytes, bool zeroed) {
    const Buffer& buffer = *buffers_.emplace_back(device_.allocate(bytes));
    if (zeroed && bytes > 0) device_.fill({&buffer}, 0, (bytes + 3) / 4 * 4);
    return buffer.address;
}

std::shared_ptr<Buffer> DeviceHeap::owner_of(uint64_t address) const {
    std::shared_ptr<Buffer> ending;
    for (const std::shared_ptr<Buffer>& buffer : buffers_) {
        if (address - buffer->address < buffer->bytes) return buffer;
        if (address - buffer->address == buffer->bytes) ending = buffer;
    }
    return ending;
}

Place DeviceHeap::locate(uint64_t address) const {
    const Buffer* buffer = owner_of(address).get();
    return {buffer, buffer ? address - buffer->address : 0};
}

void DeviceHeap::release(size_t mark, std::span<const uint64_t> keep) {
    const auto is_dead = [&](const std::shared_ptr<Buffer>& buffer) {
        return std::ranges::none_of(
            keep, [&](uint64_t address) { return address - buffer->address <= buffer->bytes; });
    };
    buffers_.erase(std::remove_if(buffers_.begin() + mark, buffers_.end(), is_dead),
                   buffers_.end());
}

}  // namespace lanefold::runtime
