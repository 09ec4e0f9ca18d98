// The order in which a block's instructions are emitted, which LLVM then keeps.
#pragma once

#include <vector>

#include "ir/placement.h"

namespace lanefold::target {

// Either a value to compute or a statement to run.
struct Step {
    ir::Value value;
    const ir::Statement* statement = nullptr;
};

// Independent chains of arithmetic advance together, longest first, so that the processor finds
// work to overlap. Loads and broadcasts come just before their first use, to spare registers.
std::vector<Step> order_of(const ir::Block& block, const ir::Placement& placement);
// For a machine that runs instructions as they come, and has few registers.
std::vector<Step> frugal_order_of(const ir::Block& block, const ir::Placement& placement);

}  // namespace lanefold::target
