#include "runtime/heap.h"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>

namespace lanefold::runtime {
namespace {

uintptr_t round_up(uintptr_t address, uintptr_t multiple) {
    return (address + multiple - 1) / multiple * multiple;
}

// Huge pages cut the page faults and TLB misses of a large array.
void prefer_huge_pages(uintptr_t start, size_t bytes) {
    if (bytes < (4 << 20)) return;
    const uintptr_t page = round_up(start, sysconf(_SC_PAGESIZE));
    madvise(reinterpret_cast<void*>(page), bytes - (page - start), MADV_HUGEPAGE);
}

}  // namespace

void* Heap::allocate(int64_t bytes, bool zeroed) {
    if (bytes < 0) return nullptr;
    // Aligning by hand lets calloc hand out fresh pages without writing to them.
    const size_t padded = bytes + alignment;
    void* memory = zeroed ? std::calloc(padded, 1) : std::malloc(padded);
    if (memory == nullptr) return nullptr;
    blocks_.push_back({{memory, {}}, padded});
    const auto start = reinterpret_cast<uintptr_t>(memory);
    prefer_huge_pages(start, padded);
    return reinterpret_cast<void*>(round_up(start, alignment));
}

void Heap::release(size_t mark, std::span<const uint64_t> keep) {
    const auto is_dead = [&](const Block& block) {
        const auto start = reinterpret_cast<uintptr_t>(block.memory.get());
        return std::none_of(keep.begin(), keep.end(),
                            [&](uint64_t at) { return at - start <= block.bytes; });
    };
    blocks_.erase(std::remove_if(blocks_.begin() + mark, blocks_.end(), is_dead), blocks_.end());
}

}  // namespace lanefold::runtime
