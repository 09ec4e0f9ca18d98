#include "derive/updates.h"

#include "ir/effects.h"
#include "simplify/memory.h"

namespace lanefold::derive {

using namespace ir;

Updates::Updates(const Kernel& region) {
    std::vector<const Block*> bodies{&region.body};
    for (const Kernel& function : region.functions) bodies.push_back(&function.body);
    ValueSet seen;
    for (const Block* body : bodies) {
        for_each_use(*body, [&](Value use) { ++uses_[use], collect(use, seen); });
    }
    for (const Value node : seen) {
        for (const Value operand : node.operands()) ++uses_[operand];
    }
    for (const Block* body : bodies) find(*body);
}

void Updates::find(const Block& block) {
    std::vector<const Statement*> loads;  // since the last store that may be to their memory
    for (const Statement& statement : block.statements) {
        for (const Block& inner : statement.blocks) find(inner);
        if (statement.is(Kind::Load) && statement.gate().is_true()) loads.push_back(&statement);
        for (const Statement* load : loads) {
            if (statement.is(Kind::Store) && simplify::same_element(*load, statement))
                consider(statement, load->results[0]);
        }
        if (effects(statement).writes) loads.clear();
    }
}

void Updates::consider(const Statement& store, Value loaded) {
    std::vector<Term> terms;
    bool is_passive = uses_.at(loaded) == 1;
    for (Value sum = store.stored(); !sum.is(loaded);) {
        if (!sum.is(Op::Add) && !sum.is(Op::Sub)) return;
        is_passive &= uses_.at(sum) == 1;
        const bool is_second = sum.is(Op::Add) && sum[1].is(loaded);
        terms.push_back({sum[!is_second], sum.is(Op::Sub)});
        sum = sum[is_second];
    }
    if (terms_.emplace(&store, std::move(terms)).second && is_passive) passive_.insert(loaded);
}

const std::vector<Updates::Term>* Updates::terms_added_by(const Statement& store) const {
    const auto found = terms_.find(&store);
    return found == terms_.end() ? nullptr : &found->second;
}

}  // namespace lanefold::derive
