#include "target/llvm/lifetimes.h"

namespace lanefold::target {

using namespace ir;

static ValueSet escaping_pointers(const Block& root) {
    ValueSet escaping;
    const auto escape = [&](std::span<const Value> values) {
        for (Value value : values) {
            if (value.type().is_pointer()) collect(value, escaping);
        }
    };
    escape(root.yields);
    walk(root, [&](const Statement& statement) {
        escape(statement.operands);
        for (const Block& block : statement.blocks) escape(block.yields);
    });
    return escaping;
}

ValueSet repeated_allocations(const Block& root, int64_t room) {
    const ValueSet escaping = escaping_pointers(root);
    ValueSet chosen;
    const auto visit = [&](const auto& self, const Block& block, bool is_in_loop) -> void {
        for (const Statement& it : block.statements) {
            if (it.is(Kind::Allocate) && is_in_loop && !it.traced && !it.operands[0].as_integer() &&
                !escaping.contains(it.results[0]) &&
                std::ssize(chosen) < room / small_allocation_bytes)
                chosen.insert(it.results[0]);
            for (size_t k = it.first_hot_block(); k < it.blocks.size(); ++k)
                self(self, it.blocks[k], is_in_loop || it.is_loop());
        }
    };
    visit(visit, root, false);
    return chosen;
}

ValueSet stack_allocations(const Block& root, int64_t room, int64_t alignment) {
    const ValueSet escaping = escaping_pointers(root);
    ValueSet chosen;
    walk(root, [&](const Statement& statement) {
        if (!statement.is(Kind::Allocate) || statement.traced ||
            escaping.contains(statement.results[0]))
            return;
        const int64_t bytes = statement.operands[0].as_integer().value_or(-1);
        if (bytes < 0 || bytes > room) return;
        room -= bytes + alignment;
        chosen.insert(statement.results[0]);
    });
    return chosen;
}

std::vector<Values> live_pointers(const Block& block) {
    const size_t count = block.statements.size();
    ValueSet used;
    ValueMap<size_t> last_use;
    const auto use_at = [&](size_t index) {
        return [&, index](Value root) {
            post_order(
                root, [&](Value value) { return used.contains(value); },
                [&](Value value) {
                    used.insert(value);
                    if (value.type().is_pointer()) last_use[value] = index;
                });
        };
    };
    for (Value yield : block.yields) use_at(count)(yield);
    for (size_t index = count; index-- > 0;) for_each_use(block.statements[index], use_at(index));

    std::vector<Values> live(count);
    const auto define = [&](const Values& variables, size_t first) {
        for (Value variable : variables) {
            const auto last = last_use.find(variable);
            if (last == last_use.end()) continue;
            for (size_t index = first; index <= last->second && index < count; ++index)
                live[index].push_back(variable);
        }
    };
    define(block.arguments, 0);
    for (size_t index = 0; index < count; ++index)
        define(block.statements[index].results, index + 1);
    return live;
}

}  // namespace lanefold::target
