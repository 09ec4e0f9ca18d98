// The adjoints of one block's values. Values float, so each waits for the reverse of the statement
// after which it could first be computed: by then all its users have added to it.
#pragma once

#include "derive/activity.h"

namespace lanefold::derive {

struct ById {
    bool operator()(ir::Value a, ir::Value b) const { return a.id() < b.id(); }
};
using Adjoints = std::map<ir::Value, ir::Value, ById>;

class Scope {
public:
    Scope(const ir::Block& block, const Activity& activity, bool is_nested);

    void add(ir::Value value, ir::Value adjoint);
    void reach_statement(size_t index) { settle(index + 2); }
    ir::Value of(ir::Value variable) { return settled_[variable]; }  // null for zero

    // Those of the block's arguments, and of the values from outside it.
    Adjoints finish(bool is_outermost);

private:
    void settle(size_t level);

    const Activity& activity_;
    bool is_nested_;
    // 0 is outside the block, 1 its arguments, and the rest its statements.
    ir::ValueMap<size_t> levels_;
    std::map<std::pair<size_t, uint32_t>, std::pair<ir::Value, ir::Value>> pending_;
    ir::ValueMap<ir::Value> settled_;
};

}  // namespace lanefold::derive
