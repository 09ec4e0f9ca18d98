// The memory that one call of a kernel allocates. What is left is freed with the heap, so
// generated code needs no clean-up on its error paths. Released blocks are used again, so a loop
// that makes the same arrays in each step asks the system for memory only in its first steps.
//
// A traced block may hold pointers. Any word in it that points into a block keeps that alive. While
// there are such blocks, a release does its work only once enough has been allocated to repay it.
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
        bool is_traced = false;
    };

    static constexpr size_t alignment = 64;

    enum class Filling : uint8_t { Any, Zeros, Traced };

    void* allocate(int64_t bytes, Filling filling);  // null when there is no such memory

    // Gives up the blocks allocated since `mark` that neither `keep` nor an older block leads to.
    size_t mark() const { return blocks_.size(); }
    bool may_release(size_t mark) const {
        return blocks_.size() > mark &&
               (traced_ == 0 || allocated_ >= budget_ || 4 * mark < 3 * last_mark_);
    }
    void release(size_t mark, std::span<const uint64_t> keep);

    // One of those blocks that `release` would give up, if there are few and it has that size. It
    // changes nothing in the heap, so a loop that replaces a small array hardly pays for it.
    void* recycle(size_t mark, std::span<const uint64_t> keep, int64_t bytes) const;

    std::vector<Block> take() {
        traced_ = 0;
        return std::move(blocks_);
    }

private:
    bool make_room_for_a_block();
    void* reuse(size_t bytes);
    void trim_spares();
    std::vector<bool> find_live(size_t mark, std::span<const uint64_t> keep);
    void collect(size_t mark, std::span<const uint64_t> keep);

    std::vector<Block> blocks_;
    std::vector<Block> spares_;  // the oldest first
    size_t traced_ = 0;          // blocks
    size_t allocated_ = 0;       // bytes, since the last collection
    size_t budget_ = 0;
    // A collection spares the blocks before its mark, so the next release well further out makes
    // another.
    size_t last_mark_ = 0;
};

}  // namespace lanefold::runtime
