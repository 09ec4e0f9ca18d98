#include "schedule/gpu/jam.h"

#include <algorithm>
#include <map>

#include "schedule/gpu/independence.h"

namespace lanefold::schedule::gpu {
namespace {

using namespace ir;

// All that the nest computes from memory, if any of its loads may see one of its stores.
ValueSet data_that_may_be_overwritten(const Statement& nest) {
    ValueSet data;
    bool reads_what_it_writes = false;
    walk(nest.body(), [&](const Statement& statement) {
        data.insert(statement.results.begin(), statement.results.end());
        if (statement.is_loop())
            data.insert(statement.accumulators().begin(), statement.accumulators().end());
        if (!statement.is(Kind::Load)) return;
        walk(nest.body(), [&](const Statement& other) {
            reads_what_it_writes |= other.is_access() && may_conflict(statement, other);
        });
    });
    return reads_what_it_writes ? data : ValueSet{};
}

}  // namespace

Jam::Jam(Builder& build, const Statement& nest, std::vector<Copy> copies)
    : build_(build),
      is_local_(defined_within(nest)),
      may_be_overwritten_(data_that_may_be_overwritten(nest)),
      copies_(std::move(copies)) {}

bool Jam::can_merge(const Statement& statement) {
    return statement.is(Kind::For) && !exits_early(statement) &&
           std::ranges::none_of(std::span(statement.operands).first(3), std::ref(is_local_));
}

void Jam::load(const Statement& statement) {
    // An idle copy may read after the thread that it repeats has written, so it follows no index.
    const bool follows_data =
        std::ranges::any_of(statement.operands, std::ref(may_be_overwritten_));
    std::map<std::vector<uint32_t>, Value> made;
    for (size_t k = 0; k < copies_.size(); ++k) {
        Value result = other_source ? other_source(statement, k) : Value();
        if (!result) {
            Statement own = statement;
            own.operands = copies_[k].rename(statement.operands);
            if (const Value gate = extra_gate ? extra_gate(statement, k) : Value())
                own.operands[1] = gate & own.gate();
            if (follows_data) own.operands[1] = copies_[k].active & own.gate();
            std::vector<uint32_t> key;
            for (Value operand : own.operands) key.push_back(operand.id());
            if (!made.contains(key)) {
                made[key] = own.results[0] = fresh_like(own.results[0]);
                build_.append(std::move(own));
            }
            result = made[key];
        }
        copies_[k].rename.set(statement.results[0], result);
    }
}

void Jam::run(const Statement& statement) {
    build_.context().position = statement.position;
    if (statement.is(Kind::Load)) return load(statement);
    if (can_merge(statement)) {
        const auto body = [&](Value index, const Values& state) {
            return iteration(statement, index, state);
        };
        return set_results(statement,
                           build_.loop(statement.begin(), statement.end(), statement.step(),
                                       initial_state(statement), body));
    }
    for (auto& [rename, active] : copies_) {
        Statement own = clone(statement, rename);
        if (own.is(Kind::Store)) {
            own.operands[1] = active & own.gate();
            build_.append(std::move(own));
            continue;
        }
        Values zeros;
        for (Value result : own.results)
            zeros.push_back(result.context().literal(result.type(), 0));
        rename.set(statement.results,
                   build_.branch(
                       active, [&] { return build_.append(std::move(own)).results; },
                       [&] { return zeros; }));
    }
}

Values Jam::initial_state(const Statement& loop) {
    Values state;
    for (Copy& copy : copies_) {
        for (Value initial : loop.initial()) state.push_back(copy.rename(initial));
    }
    return state;
}

Values Jam::iteration(const Statement& loop, Value index, const Values& state) {
    const std::vector<Copy> outside = copies_;  // a substitution remembers what it has rewritten
    const size_t count = loop.results.size();
    for (size_t k = 0; k < copies_.size(); ++k) {
        copies_[k].rename.set(loop.index(), index);
        copies_[k].rename.set(loop.accumulators(), std::span(state).subspan(k * count, count));
    }
    for (const Statement& statement : loop.body().statements) run(statement);
    Values next;
    for (Copy& copy : copies_) {
        for (Value yield : loop.body().yields) next.push_back(copy.rename(yield));
    }
    copies_ = outside;
    return next;
}

void Jam::set_results(const Statement& loop, const Values& state) {
    const size_t count = loop.results.size();
    for (size_t k = 0; k < copies_.size(); ++k)
        copies_[k].rename.set(loop.results, std::span(state).subspan(k * count, count));
}

}  // namespace lanefold::schedule::gpu
