#pragma once

#include "ir/walk.h"

namespace lanefold::simplify {

// Each node that a statement or a block uses, once, with operands first.
ir::Values nodes_used_by(const auto& code) {
    ir::Values nodes;
    ir::ValueSet seen;
    const auto is_seen = [&](ir::Value node) { return seen.contains(node); };
    ir::for_each_use(code, [&](ir::Value use) {
        ir::post_order(use, is_seen, [&](ir::Value node) {
            seen.insert(node);
            nodes.push_back(node);
        });
    });
    return nodes;
}

}  // namespace lanefold::simplify
