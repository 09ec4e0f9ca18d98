#include "derive/pointers.h"

#include <algorithm>
#include <utility>

namespace lanefold::derive {

using namespace ir;

Values pointers_passed_to(const Statement& call) {
    ValueSet nodes;
    for (const Value operand : call.operands) {
        if (operand.type().is_pointer()) nodes.insert(operand);
        if (call.callee == Callee::Foreign && operand.type().is_integer()) collect(operand, nodes);
    }
    Values pointers;
    std::ranges::copy_if(nodes, std::back_inserter(pointers),
                         [](Value node) { return node.type().is_pointer(); });
    std::ranges::sort(pointers, {}, &Value::id);
    return pointers;
}

Pointers::Pointers(const Block& block, const std::vector<Kernel>* functions) {
    std::vector<const Block*> bodies{&block};
    for (size_t k = 0; functions != nullptr && k < functions->size(); ++k) {
        const Block& body = *bodies.emplace_back(&(*functions)[k].body);
        defined_.insert(body.arguments.begin(), body.arguments.end());
    }
    for (const Block* body : bodies) {
        walk(*body, [&](const Statement& statement) {
            defined_.insert(statement.results.begin(), statement.results.end());
            for (const Block& inner : statement.blocks)
                defined_.insert(inner.arguments.begin(), inner.arguments.end());
        });
    }
    for (const Block* body : bodies)
        walk(*body, [&](const Statement& statement) { follow(statement, functions); });
    for (const Value yield : block.yields) {
        if (yield.type().is_pointer()) members_[family_of(yield)].leaves = true;
    }
    for (const Statement& exit : block.statements) {
        for (const Value result : exit.is(Kind::Exit) ? exit.operands : Values{}) {
            if (result.type().is_pointer()) members_[family_of(result)].leaves = true;
        }
    }
    settle();
}

void Pointers::follow(const Statement& statement, const std::vector<Kernel>* functions) {
    if (statement.is(Kind::Allocate))
        members_[family_of(statement.results[0])].allocations.push_back(statement.results[0]);
    for (const Block& block : statement.blocks) join(statement.results, block.yields);
    if (statement.is_loop()) {
        join(statement.results, statement.accumulators());
        join(statement.results, statement.initial());
        for (const Statement& exit : statement.body().statements) {
            if (exit.is(Kind::Exit)) join(statement.results, std::span(exit.operands).subspan(1));
        }
    }
    if (statement.is_access()) {
        const Family holder = family_of(statement);
        if (!statement.array().type().is_pointer()) return;
        const Family held = family_of(statement.stored());
        if (statement.is(Kind::Load)) join(held, family_of(statement.results[0]));
        const uint64_t owner = owner_of(statement.array()[0]);
        join(members_[root(holder)].contents.emplace(owner, held).first->second, held);
    }
    if (!statement.is(Kind::Call)) return;
    if (is_function_call(statement) && functions != nullptr) {
        join(statement.operands, (*functions)[statement.number].body.arguments);
        return join(statement.results, (*functions)[statement.number].body.yields);
    }
    for (const Value pointer : pointers_passed_to(statement))
        members_[family_of(pointer)].leaves |= statement.callee != Callee::Routine;
    for (const Value result : statement.results) {
        if (result.type().is_pointer()) members_[family_of(result)].is_unseen = true;
    }
}

// What memory from outside holds came from outside too, or can be found there afterwards.
void Pointers::settle() {
    for (const Family family : families()) {
        const Members own = members_[family];
        if (own.is_private()) continue;
        for (const Family held : held_by(family)) {
            for (const Family reached : reached_from(held)) {
                members_[reached].leaves = true;
                members_[reached].is_unseen |= own.is_unseen || !own.given.empty();
            }
        }
    }
}

Pointers::Family Pointers::family_of(Value pointer) {
    const Value base = base_of(pointer);
    if (base.is(Op::Literal)) return new_family();
    if (const auto known = of_base_.find(base); known != of_base_.end()) return root(known->second);
    const Family family = of_base_[base] = new_family();
    if (base.is(Op::Select)) {
        join(family, family_of(base[1]));
        join(family, family_of(base[2]));
    } else if (base.is(Op::Cast)) {
        members_[family].is_unseen = true;
    } else if (base.is(Op::Table)) {
        members_[family].tables.push_back(base);
    } else if (!defined_.contains(base)) {
        members_[family].given.push_back(base);
    }
    return root(family);
}

std::vector<Pointers::Family> Pointers::families() {
    std::vector<Family> all;
    for (Family family = 0; family < parents_.size(); ++family) {
        if (parents_[family] == family) all.push_back(family);
    }
    return all;
}

std::vector<Pointers::Family> Pointers::held_by(Family family) {
    std::vector<Family> all;
    for (const auto& [owner, held] : members_[root(family)].contents) all.push_back(root(held));
    return all;
}

std::vector<Pointers::Family> Pointers::reached_from(Family family) {
    std::vector<Family> all{root(family)};
    for (size_t k = 0; k < all.size(); ++k) {  // NOLINT(modernize-loop-convert): it grows
        for (const Family held : held_by(all[k])) {
            if (std::ranges::count(all, held) == 0) all.push_back(held);
        }
    }
    return all;
}

Pointers::Family Pointers::root(Family family) {
    while (parents_[family] != family) family = parents_[family] = parents_[parents_[family]];
    return family;
}

Pointers::Family Pointers::new_family() {
    members_.emplace_back();
    return parents_.emplace_back(parents_.size());
}

void Pointers::join(Family a, Family b) {
    a = root(a), b = root(b);
    if (a == b) return;
    parents_[b] = a;
    Members other = std::exchange(members_[b], {});
    extend(members_[a].allocations, other.allocations);
    extend(members_[a].given, other.given);
    extend(members_[a].tables, other.tables);
    members_[a].is_unseen |= other.is_unseen;
    members_[a].leaves |= other.leaves;
    for (const auto& [owner, held] : other.contents)
        join(members_[root(a)].contents.emplace(owner, held).first->second, held);
}

void Pointers::join(std::span<const Value> a, std::span<const Value> b) {
    for (size_t k = 0; k < a.size(); ++k) {
        if (!a[k].type().is_pointer()) continue;
        const Family first = family_of(a[k]);
        join(first, family_of(b[k]));
    }
}

}  // namespace lanefold::derive
