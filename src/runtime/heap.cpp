#include "runtime/heap.h"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>

namespace lanefold::runtime {
namespace {

// What the spare blocks may add to the peak of a call.
constexpr size_t max_spare_bytes = 32 << 20;
constexpr size_t max_spare_blocks = 32;
// A larger array of zeros gets fresh pages, which cost nothing if most are never touched.
constexpr size_t max_bytes_to_clear = 256 << 20;
constexpr size_t most_blocks_to_recycle = 12;
constexpr int64_t largest_recycled_bytes = 16 << 10;

constexpr size_t least_bytes_between_collections = 8 << 20;
constexpr size_t smallest_spare_of_many = 4096;

// For tests: every release traces, and what it gives up is spoilt and freed at once.
const bool is_stressed = std::getenv("LANEFOLD_STRESS_HEAP") != nullptr;

uintptr_t round_up(uintptr_t address, uintptr_t multiple) {
    return (address + multiple - 1) / multiple * multiple;
}

bool is_dead(const Heap::Block& block, std::span<const uint64_t> keep) {
    const auto start = reinterpret_cast<uintptr_t>(block.memory.get());
    return std::ranges::none_of(keep, [&](uint64_t at) { return at - start <= block.bytes; });
}

// Huge pages cut the page faults and TLB misses of a large array.
void prefer_huge_pages(uintptr_t start, size_t bytes) {
    if (bytes < (4 << 20)) return;
    const uintptr_t page = round_up(start, sysconf(_SC_PAGESIZE));
    madvise(reinterpret_cast<void*>(page), bytes - (page - start), MADV_HUGEPAGE);
}

// A block that is much too large is left, since a result would hold on to all of it.
bool suits(const Heap::Block& block, size_t bytes) {
    return block.bytes >= bytes && block.bytes - bytes <= bytes / 4;
}

}  // namespace

void* Heap::reuse(size_t bytes) {
    const auto spare = std::find_if(spares_.rbegin(), spares_.rend(),
                                    [&](const Block& block) { return suits(block, bytes); });
    if (spare == spares_.rend()) return nullptr;
    blocks_.push_back(std::move(*spare));
    spares_.erase(std::next(spare).base());
    return blocks_.back().memory.get();
}

void Heap::trim_spares() {
    size_t bytes = 0;
    size_t count = 0;
    std::reverse(spares_.begin(), spares_.end());
    std::erase_if(spares_, [&](const Block& block) {
        if (count == max_spare_blocks || bytes + block.bytes > max_spare_bytes) return true;
        ++count;
        bytes += block.bytes;
        return false;
    });
    std::reverse(spares_.begin(), spares_.end());
}

// Generated code calls the heap, so nothing else in it may throw.
bool Heap::make_room_for_a_block() {
    const size_t count = blocks_.size() + spares_.size() + 1;
    try {
        if (blocks_.capacity() < count) blocks_.reserve(2 * count);
        if (spares_.capacity() < count) spares_.reserve(2 * count);
        return true;
    } catch (const std::bad_alloc&) {
        return false;
    }
}

void* Heap::allocate(int64_t bytes, Filling filling) {
    const bool zeroed = filling != Filling::Any;
    if (bytes < 0 || !make_room_for_a_block()) return nullptr;
    // Aligning by hand lets calloc hand out fresh pages without writing to them.
    size_t padded = bytes + alignment;
    void* memory = zeroed && padded > max_bytes_to_clear ? nullptr : reuse(padded);
    if (memory != nullptr) {
        if (zeroed) std::memset(memory, 0, padded);
    } else {
        // An array that has just outgrown a block is likely to grow again.
        const auto is_outgrown = [&](const Block& block) {
            return block.bytes < padded && padded - block.bytes <= padded / 8;
        };
        if (padded <= max_spare_bytes && std::ranges::any_of(spares_, is_outgrown))
            padded += padded / 5;
        if (!spares_.empty()) trim_spares();
        memory = zeroed ? std::calloc(padded, 1) : std::malloc(padded);
        if (memory == nullptr) return nullptr;
        blocks_.push_back({{memory, {}}, padded});
        prefer_huge_pages(reinterpret_cast<uintptr_t>(memory), padded);
    }
    blocks_.back().is_traced = filling == Filling::Traced;
    traced_ += blocks_.back().is_traced;
    allocated_ += padded;
    return reinterpret_cast<void*>(round_up(reinterpret_cast<uintptr_t>(memory), alignment));
}

// For each block from the mark on, which it sorts by address.
std::vector<bool> Heap::find_live(size_t mark, std::span<const uint64_t> keep) {
    const auto start_of = [](const Block& block) {
        return reinterpret_cast<uintptr_t>(block.memory.get());
    };
    const std::span<Block> young = std::span(blocks_).subspan(mark);
    std::ranges::sort(young, {}, start_of);
    std::vector<bool> is_live(young.size());
    std::vector<const Block*> pending;
    const auto reach = [&](uint64_t address) {
        if (address < start_of(young.front())) return;
        const size_t k = std::ranges::upper_bound(young, address, {}, start_of) - young.begin() - 1;
        if (address - start_of(young[k]) > young[k].bytes || is_live[k]) return;
        is_live[k] = true;
        if (young[k].is_traced) pending.push_back(&young[k]);
    };
    std::ranges::for_each(keep, reach);
    for (const Block& old : std::span(blocks_).first(mark)) {
        if (old.is_traced) pending.push_back(&old);
    }
    size_t scanned = 0;
    while (!pending.empty()) {
        const Block& block = *pending.back();
        pending.pop_back();
        std::ranges::for_each(
            std::span(static_cast<const uint64_t*>(block.memory.get()), block.bytes / 8), reach);
        scanned += block.bytes;
    }
    budget_ = is_stressed ? 0 : std::max(least_bytes_between_collections, 2 * scanned);
    return is_live;
}

void Heap::collect(size_t mark, std::span<const uint64_t> keep) {
    std::vector<bool> is_live;
    try {
        is_live = find_live(mark, keep);
    } catch (const std::bad_alloc&) {
        return;
    }
    size_t kept = mark;
    for (size_t k = mark; k < blocks_.size(); ++k) {
        Block block = std::move(blocks_[k]);
        if (is_live[k - mark]) {
            blocks_[kept++] = std::move(block);
            continue;
        }
        traced_ -= block.is_traced;
        if (is_stressed) explicit_bzero(block.memory.get(), block.bytes);
        if (block.bytes >= smallest_spare_of_many && !is_stressed)
            spares_.push_back(std::move(block));
    }
    blocks_.resize(kept);
    if (!is_stressed) budget_ += 2 * alignment * kept;
    allocated_ = 0;
    last_mark_ = mark;
}

void* Heap::recycle(size_t mark, std::span<const uint64_t> keep, int64_t bytes) const {
    if (traced_ > 0 || blocks_.size() > mark + most_blocks_to_recycle ||
        bytes > largest_recycled_bytes)
        return nullptr;
    for (size_t k = mark; k < blocks_.size(); ++k) {
        if (bytes >= 0 && suits(blocks_[k], bytes + alignment) && is_dead(blocks_[k], keep))
            return reinterpret_cast<void*>(
                round_up(reinterpret_cast<uintptr_t>(blocks_[k].memory.get()), alignment));
    }
    return nullptr;
}

void Heap::release(size_t mark, std::span<const uint64_t> keep) {
    if (blocks_.size() == mark) return;
    if (traced_ > 0) return collect(mark, keep);
    size_t kept = mark;
    for (Block& block : std::span(blocks_).subspan(mark)) {
        if (is_dead(block, keep)) {
            spares_.push_back(std::move(block));
        } else {
            std::swap(blocks_[kept++], block);
        }
    }
    blocks_.resize(kept);
}

}  // namespace lanefold::runtime
