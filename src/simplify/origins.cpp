#include "simplify/origins.h"

#include <algorithm>

#include "ir/operations.h"

namespace lanefold::simplify {

using ir::Kind;
using ir::Op;
using ir::Statement;
using ir::Value;
using ir::Values;

Origins::Origins(const ir::Kernel& kernel)
    : parameters_(kernel.body.arguments.begin(), kernel.body.arguments.end()) {
    ir::walk(kernel.body, [&](const Statement& statement) {
        if (statement.is(Kind::Allocate)) allocations_.insert(statement.results[0]);
        note_merges(statement);
    });
}

void Origins::note_merges(const Statement& statement) {
    const auto flow = [&](std::span<const Value> from, std::span<const Value> into) {
        for (size_t k = 0; k < into.size(); ++k) {
            if (into[k].type().is_pointer()) merges_[into[k]].push_back(from[k]);
        }
    };
    if (statement.is(Kind::If)) {
        for (const ir::Block& arm : statement.blocks) flow(arm.yields, statement.results);
    }
    if (!statement.is_loop()) return;
    flow(statement.initial(), statement.accumulators());
    flow(statement.body().yields, statement.accumulators());
    if (statement.is(Kind::For)) flow(statement.accumulators(), statement.results);
    for (const Statement& exit : statement.body().statements) {
        if (exit.is(Kind::Exit)) flow(std::span(exit.operands).subspan(1), statement.results);
    }
}

const Values& Origins::sources_of(Value address) const {
    const auto [place, is_new] = sources_.try_emplace(root_of(address));
    Values& sources = place->second;
    if (!is_new) return sources;
    ir::ValueSet seen;
    for (Values waiting{address}; !waiting.empty();) {
        const Value root = root_of(waiting.back());
        waiting.pop_back();
        if (!seen.insert(root).second) continue;
        const bool is_null = root.is(Op::Invalid) || (root.is(Op::Literal) && root.payload() == 0);
        if (const auto merge = merges_.find(root); merge != merges_.end()) {
            waiting.insert(waiting.end(), merge->second.begin(), merge->second.end());
        } else if (root.is(Op::Select)) {
            waiting.insert(waiting.end(), {root[1], root[2]});
        } else if (!is_null) {
            sources.push_back(root);
        }
    }
    return sources;
}

bool Origins::are_apart(Value a, Value b, bool parameters_may_overlap) const {
    if (owner_of(a) != owner_of(b)) return true;
    const auto differ = [&](Value x, Value y) {
        const int allocated = allocations_.contains(x) + allocations_.contains(y);
        const int passed = parameters_.contains(x) + parameters_.contains(y);
        return !x.is(y) &&
               (x.is(Op::Table) || y.is(Op::Table) ||
                (allocated + passed == 2 && (allocated > 0 || !parameters_may_overlap)));
    };
    return std::ranges::all_of(sources_of(a), [&](Value x) {
        return std::ranges::all_of(sources_of(b), [&](Value y) { return differ(x, y); });
    });
}

}  // namespace lanefold::simplify
