#include "runtime/device.h"

#include <algorithm>
#include <bit>
#include <list>

namespace lanefold::runtime {
namespace {

// Sizes come in eight steps to an octave, so that a near fit is reused and an eighth at most
// wasted.
size_t size_class(size_t bytes) {
    const size_t step = std::max(Buffer::alignment, std::bit_floor(bytes) / 8);
    return std::max(step, (bytes + step - 1) / step * step);
}

}  // namespace

void Buffer::share_with(uint64_t stream) {
    uint64_t known = 0;
    if (!outside_stream_.compare_exchange_strong(known, stream) && known != stream)
        outside_stream_ = any_stream;
}

// Idle buffers. Putting one back calls no driver, so any thread may do it at any time.
class Device::Pool {
public:
    void put(Buffer* buffer) {
        const std::lock_guard lock(mutex_);
        idle_.emplace_front(buffer);
        bytes_ += buffer->bytes;
    }

    std::unique_ptr<Buffer> take(size_t bytes) {
        const std::lock_guard lock(mutex_);
        const auto found =
            std::ranges::find_if(idle_, [&](auto& it) { return it->bytes == bytes; });
        if (found == idle_.end()) return nullptr;
        std::unique_ptr<Buffer> buffer = std::move(*found);
        idle_.erase(found);
        bytes_ -= bytes;
        return buffer;
    }

    // Frees the buffers that have been idle longest, and counts their bytes.
    uint64_t shrink_to(uint64_t bytes) {
        std::list<std::unique_ptr<Buffer>> doomed;  // freed after the lock, since that may wait
        const std::lock_guard lock(mutex_);
        const uint64_t before = bytes_;
        while (bytes_ > bytes || idle_.size() > max_idle_buffers) {
            bytes_ -= idle_.back()->bytes;
            doomed.splice(doomed.end(), idle_, std::prev(idle_.end()));
        }
        return before - bytes_;
    }

private:
    static constexpr size_t max_idle_buffers = 256;  // Vulkan may allow only 4096 in all

    std::mutex mutex_;
    std::list<std::unique_ptr<Buffer>> idle_;  // the newest first
    uint64_t bytes_ = 0;
};

Device::Device(Capabilities capabilities)
    : capabilities_(std::move(capabilities)), pool_(std::make_shared<Pool>()) {}

Device::~Device() = default;

std::shared_ptr<Buffer> Device::allocate(size_t bytes) {
    if (bytes > capabilities_.memory_bytes) throw std::bad_alloc();
    prepare_to_allocate();
    const size_t rounded = size_class(bytes);
    std::unique_ptr<Buffer> buffer = pool_->take(rounded);
    // Other libraries share the device, so the pool holds on to a quarter of it at most.
    pool_->shrink_to(capabilities_.memory_bytes / 4);
    if (!buffer) {
        try {
            buffer = create_buffer(rounded);
        } catch (const std::bad_alloc&) {
            pool_->shrink_to(0);
            const size_t units =
                std::max<size_t>(1, (bytes - 1 + Buffer::alignment) / Buffer::alignment);
            buffer = create_buffer(units * Buffer::alignment);
        }
    }
    if (const uint64_t stream = buffer->outside_stream_.exchange(0)) take_over(stream);
    return {buffer.release(), [pool = pool_](Buffer* idle) { pool->put(idle); }};
}

uint64_t Device::release_idle_memory() { return pool_->shrink_to(0); }

}  // namespace lanefold::runtime
