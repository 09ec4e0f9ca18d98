// The memory that one call of a kernel allocates. What is left is freed with the heap, so
// generated code needs no clean-up on its error paths. Released blocks are used again, so a loop
// that makes the same arrays in each step asks the system for memory only in its first steps.
#pragma once

#include <cstdint>
#include <cstdlib>
#include <memory>
#include <span>
#include <vector>

namespace lanefold::runtime {

class Heap {
public:
    struct Free {
        void operator()(void* memory) const { std::free(memory); }
    };
    struct Block {
        std::unique_ptr<void, Free> memory;
        size_t bytes;
    };

    static constexpr size_t alignment = 64;

    void* allocate(int64_t bytes, bool zeroed);  // null when there is no such memory

    // Gives up the blocks allocated since `mark`, except those that `keep` points into.
    size_t mark() const { return blocks_.size(); }
    void release(size_t mark, std::span<const uint64_t> keep);

    std::vector<Block> take() { return std::move(blocks_); }

private:
    bool make_room_for_a_block();
    void* reuse(size_t bytes);
    void trim_spares();

    std::vector<Block> blocks_;
    std::vector<Block> spares_;  // the oldest first
};

}  // namespace lanefold::runtime
