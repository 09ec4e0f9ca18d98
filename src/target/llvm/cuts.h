// Decides where a very long function is cut into pieces. Several of LLVM's passes, its register
// allocator among them, take time that grows with the square of a function's length.
#pragma once

#include <functional>
#include <unordered_map>
#include <unordered_set>

#include "target/llvm/order.h"

namespace lanefold::target {

class Cuts {
public:
    using BlockTest = ir::Placement::BlockTest;

    Cuts() = default;  // none
    // A block that `is_sealed` is not part of this function.
    Cuts(const ir::Block& root, const ir::Placement& placement, const BlockTest& is_sealed);

    bool empty() const { return cut_.empty(); }
    // Whether all the steps of the block go into pieces.
    bool is_cut(const ir::Block& block) const { return cut_.contains(&block); }
    // Those of the steps that make the next piece: at least one.
    std::span<const Step> first_piece(std::span<const Step> steps) const;

private:
    size_t weigh(const ir::Block& block, const ir::Placement& placement,
                 const BlockTest& is_sealed);

    std::unordered_set<const ir::Block*> cut_;
    std::unordered_map<const ir::Statement*, size_t> weights_;  // the steps that stay in it
    size_t total_steps_ = 0;
};

}  // namespace lanefold::target
