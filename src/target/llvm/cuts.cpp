#include "target/llvm/cuts.h"

namespace lanefold::target {
namespace {

constexpr size_t max_steps_left_whole = 5000;
// Enough that a call, and the values that go through memory, are a small part of the work.
constexpr size_t steps_in_piece = 1000;
constexpr size_t steps_in_call = 4;
constexpr size_t steps_to_call_sealed = 32;  // most of them fill its frame

}  // namespace

Cuts::Cuts(const ir::Block& root, const ir::Placement& placement, const BlockTest& is_sealed) {
    weigh(root, placement, is_sealed);
    if (total_steps_ <= max_steps_left_whole) cut_.clear();
}

size_t Cuts::weigh(const ir::Block& block, const ir::Placement& placement,
                   const BlockTest& is_sealed) {
    size_t own = block.statements.size();
    for (size_t index = 0; index <= block.statements.size(); ++index)
        own += placement.before(block, index).size();
    total_steps_ += own;

    size_t weight = own;
    for (const ir::Statement& statement : block.statements) {
        size_t nested = 0;
        for (size_t k = 0; k < statement.blocks.size(); ++k) {
            const bool is_elsewhere = is_sealed(statement, k);
            nested += is_elsewhere ? steps_to_call_sealed
                                   : weigh(statement.blocks[k], placement, is_sealed);
            total_steps_ += is_elsewhere ? steps_to_call_sealed : 0;
        }
        if (statement.is(ir::Kind::Call)) {
            nested = steps_to_call_sealed;
            total_steps_ += nested;
        }
        weights_[&statement] = 1 + nested;
        weight += nested;
    }
    if (weight <= 2 * steps_in_piece) return weight;
    cut_.insert(&block);
    return weight / steps_in_piece * steps_in_call;
}

std::span<const Step> Cuts::first_piece(std::span<const Step> steps) const {
    size_t count = 0;
    for (size_t weight = 0; count < steps.size() && weight < steps_in_piece; ++count)
        weight += steps[count].value ? 1 : weights_.at(steps[count].statement);
    return steps.first(count);
}

}  // namespace lanefold::target
