// Decides where each floating value is computed: as late as its uses allow, so that work for a
// branch stays in that branch, but outside every loop in which it is invariant.
#pragma once

#include <functional>
#include <unordered_map>

#include "ir/kernel.h"

namespace lanefold::ir {

class Placement {
public:
    using BlockTest = std::function<bool(const Statement& owner, size_t block)>;

    // The block must outlive the placement and stay unchanged. Its free variables count as given.
    // With `hoist` off, values stay in the loops that use them.
    // A block that `is_sealed` is placed by someone else, and counts as using its free variables.
    // What only `is_cold` blocks need is computed in each of them, and so may be listed twice.
    explicit Placement(const Block& root, bool hoist = true, const BlockTest& is_sealed = {},
                       const BlockTest& is_cold = {});

    // For a GPU, whose registers are few. What is computed from loads moves up to them within its
    // stretch of code with no loop or branch, but it leaves loads from the device in a row, so that
    // they are in flight together.
    static Placement for_launch(const Statement& launch);

    // The values to compute, operands first, before statement number `index` of `block`, or before
    // its yields for the index one past the last. Nodes without operands are never listed.
    std::span<const Value> before(const Block& block, size_t index) const;

private:
    void move_into_cold_blocks(const Block& root, const BlockTest& is_sealed,
                               const BlockTest& is_cold);

    std::unordered_map<const Block*, std::vector<Values>> values_;
};

}  // namespace lanefold::ir
