#include "runtime/read_ahead.h"

#include <algorithm>
#include <cstring>

namespace lanefold::runtime {

void ReadAhead::forget(const void* cause) {
    cause_ = cause;
    fetched_.clear();
}

void ReadAhead::include(std::vector<Stretch>& stretches, const Stretch& more) {
    for (Stretch& known : stretches) {
        const Stretch both{known.buffer, std::min(known.begin, more.begin),
                           std::max(known.end, more.end)};
        if (known.buffer == more.buffer && both.end - both.begin <= longest_stretch)
            return void(known = both);
    }
    if (stretches.size() == most_stretches) stretches.pop_back();
    stretches.push_back(more);
}

void ReadAhead::fetch(const DeviceHeap& heap, std::span<const Stretch> stretches) {
    fetched_.resize(stretches.size());
    downloads_.clear();
    for (size_t k = 0; k < stretches.size(); ++k) {
        const auto& [buffer, begin, end] = fetched_[k].stretch = stretches[k];
        downloads_.push_back(
            {fetched_[k].bytes.data(), {heap.buffers()[buffer].get(), begin}, end - begin});
    }
    heap.device().gather(downloads_);
}

void ReadAhead::read(const DeviceHeap& heap, void* to, uint64_t address, size_t bytes) {
    const auto buffers = heap.buffers();
    const auto owner = std::ranges::find_if(buffers, [&](const auto& buffer) {
        return buffer->bytes >= bytes && address - buffer->address <= buffer->bytes - bytes;
    });
    if (owner == buffers.end())
        throw std::logic_error("a read lies outside the arrays on the device");
    const size_t offset = address - (*owner)->address;
    const Stretch wanted{size_t(owner - buffers.begin()), offset, offset + bytes};

    std::vector<Stretch>& usual = read_after_[cause_];
    const auto find = [&] {
        return std::ranges::find_if(fetched_, [&](auto& it) { return it.stretch.holds(wanted); });
    };
    if (fetched_.empty()) {
        std::erase_if(usual, [&](const Stretch& it) {
            return it.buffer >= buffers.size() || it.end > buffers[it.buffer]->bytes;
        });
        include(usual, wanted);
        fetch(heap, usual);
        usual.clear();
    } else if (find() == fetched_.end()) {
        fetch(heap, {&wanted, 1});
    }
    include(usual, wanted);
    const Fetched& found = *find();
    std::memcpy(to, found.bytes.data() + (offset - found.stretch.begin), bytes);
}

}  // namespace lanefold::runtime
