// A store that runs only as its loop ends moves behind the loop, which is then a plain search.
//
//     for j:                           for j: if found(j): at = j; break
//         if found(j):         ->      if it broke: out[i] = at
//             out[i] = j; break
#include <algorithm>

#include "schedule/passes.h"
#include "schedule/rewrite.h"

namespace lanefold::schedule {
namespace {

using namespace ir;

// A new result of the loop: `value` if it leaves by that exit, and else zero.
Value hand_out(Statement& loop, const Statement& exit, Value value) {
    const Value zero = value.context().literal(value.type(), 0);
    const Value kept = loop.body().arguments.emplace_back(value.context().variable(value.type()));
    loop.operands.push_back(zero);
    loop.body().yields.push_back(kept);
    for (Statement& other : loop.body().statements) {
        if (other.is(Kind::Exit)) other.operands.push_back(&other == &exit ? value : kept);
    }
    return loop.results.emplace_back(fresh_like(kept));
}

std::optional<Values> sink_from(Statement& loop, Builder& build) {
    if (!is_innermost(loop) || !exits_early(loop)) return std::nullopt;
    Values results = loop.results;
    DependsOn is_local(defined_within(loop));
    std::vector<Statement>& body = loop.body().statements;
    std::vector<Statement> sunk;
    for (size_t at = body.size() - 1; at > 0; --at) {
        const Statement& exit = body[at];
        Statement store = body[at - 1];
        if (!exit.is(Kind::Exit) || !store.is(Kind::Store) || !store.gate().is(exit.condition()) ||
            is_local(store.array()))
            continue;
        store.set_gate(hand_out(loop, exit, build.context().boolean(true)));
        for (Value& operand : std::span(store.operands).subspan(2))
            operand = is_local(operand) ? hand_out(loop, exit, operand) : operand;
        sunk.insert(sunk.begin(), std::move(store));
        body.erase(body.begin() + static_cast<ptrdiff_t>(at) - 1);
    }
    if (sunk.empty()) return std::nullopt;
    build.append(std::move(loop));
    for (Statement& store : sunk) build.append(std::move(store));
    return results;
}

}  // namespace

void sink_last_stores(Kernel& kernel, const target::Settings&) {
    rewrite_loops(kernel, Order::InnerFirst, [](Statement& loop, analysis::Facts&, Builder& build) {
        return sink_from(loop, build);
    });
}

}  // namespace lanefold::schedule
