#include "derive/scope.h"

#include <algorithm>
#include <utility>

#include "derive/rules.h"

namespace lanefold::derive {

using namespace ir;

Scope::Scope(const Block& block, const Activity& activity, bool is_nested)
    : activity_(activity), is_nested_(is_nested) {
    for (const Value argument : block.arguments) levels_[argument] = 1;
    for (size_t k = 0; k < block.statements.size(); ++k) {
        for (const Value result : block.statements[k].results) levels_[result] = k + 2;
    }
}

void Scope::add(Value value, Value adjoint) {
    if (!adjoint || adjoint.as_float() == 0 || !activity_.is_active(value)) return;
    post_order(
        value, [&](Value node) { return levels_.contains(node); },
        [&](Value node) {
            size_t level = 0;
            for (const Value operand : node.operands())
                level = std::max(level, levels_.at(operand));
            levels_[node] = level;
        });
    auto& [own, sum] = pending_[{levels_.at(value), value.id()}];
    own = value, sum = plus(sum, adjoint);
}

Adjoints Scope::finish(bool is_outermost) {
    settle(is_outermost ? 0 : 1);
    Adjoints all;
    for (const auto& [variable, sum] : settled_) {
        if (sum && levels_.at(variable) <= 1) all[variable] = sum;
    }
    for (const auto& [order, entry] : pending_) all[entry.first] = entry.second;
    return all;
}

void Scope::settle(size_t level) {
    while (!pending_.empty() && pending_.rbegin()->first.first >= level) {
        const auto [node, sum] = pending_.extract(std::prev(pending_.end())).mapped();
        if (node.is(Op::Variable)) settled_[node] = sum;
        const Position outer = std::exchange(node.context().position, node.position());
        const Care care{activity_.may_be_dropped(node), activity_.is_under_root(node), is_nested_};
        for (size_t k = 0; k < node.operands().size(); ++k) {
            if (activity_.is_active(node[k]) && passes_through(node, k))
                add(node[k], cast(node[k].type().scalar, times_slope(sum, node, k, care)));
        }
        node.context().position = outer;
    }
}

}  // namespace lanefold::derive
