#include "schedule/gpu/jam.h"

#include <algorithm>
#include <map>

namespace lanefold::schedule::gpu {

using namespace ir;

bool Jam::can_merge(const Statement& statement) {
    return statement.is(Kind::For) && !exits_early(statement) &&
           std::ranges::none_of(std::span(statement.operands).first(3), std::ref(is_local_));
}

void Jam::load(const Statement& statement) {
    std::map<std::vector<uint32_t>, Value> made;
    for (size_t k = 0; k < copies_.size(); ++k) {
        Value result = other_source ? other_source(statement, k) : Value();
        if (!result) {
            Statement own = statement;
            own.operands = copies_[k].rename(statement.operands);
            if (const Value gate = extra_gate ? extra_gate(statement, k) : Value())
                own.operands[1] = gate & own.gate();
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
