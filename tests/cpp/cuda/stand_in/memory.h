// The memory of a simulated card. Its addresses are none that the host can use, and are never
// given out twice, so a stray or stale pointer is always caught.
#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <vector>

namespace stand_in {

class Memory {
public:
    uint64_t allocate(size_t bytes) {
        static uint64_t next = uint64_t{1} << 58;
        const uint64_t address = next;
        next += (bytes / alignment + 4097) * alignment;
        blocks_[address].assign(bytes, std::byte{0xa5});
        used_ += bytes;
        return address;
    }

    bool free(uint64_t address) {
        const auto block = blocks_.extract(address);
        if (block) used_ -= block.mapped().size();
        return !block.empty();
    }

    // Null unless one allocation holds all the bytes.
    std::byte* find(uint64_t address, size_t bytes) {
        auto block = blocks_.upper_bound(address);
        if (block == blocks_.begin()) return nullptr;
        auto& [first, contents] = *--block;
        const bool fits = bytes <= contents.size() && address - first <= contents.size() - bytes;
        return fits ? contents.data() + (address - first) : nullptr;
    }

    size_t used() const { return used_; }

private:
    static constexpr size_t alignment = 256;

    std::map<uint64_t, std::vector<std::byte>> blocks_;
    size_t used_ = 0;
};

}  // namespace stand_in
