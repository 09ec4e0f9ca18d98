#include "schedule/invariant_tests.h"

#include <algorithm>
#include <utility>

#include "ir/effects.h"

namespace lanefold::schedule {
namespace {

using namespace ir;

void drop_untaken(Block& block, Substitution& known, std::vector<Statement>& kept) {
    for (Statement& statement : std::exchange(block.statements, {})) {
        statement.operands = known(statement.operands);
        if (statement.is(Kind::Check) && statement.condition().is_true()) continue;
        if (statement.is_access() && statement.gate().is_false()) {
            if (statement.is(Kind::Store)) continue;
            const Value fallback = statement.fallback();
            known.set(statement.results[0], fallback.is(Op::Invalid)
                                                ? fallback.context().literal(fallback.type(), 0)
                                                : fallback);
            continue;
        }
        if (statement.is(Kind::If) && statement.condition().is(Op::Literal)) {
            Block& taken = statement.blocks[statement.condition().is_true() ? 0 : 1];
            drop_untaken(taken, known, kept);
            known.set(statement.results, taken.yields);
            continue;
        }
        for (Block& inner : statement.blocks) drop_untaken(inner, known, inner.statements);
        kept.push_back(std::move(statement));
    }
    block.yields = known(block.yields);
}

}  // namespace

Value opposite(Value test) {
    if (test.is(Op::Not)) return test[0];
    if (test.is(Op::Eq)) return ne(test[0], test[1]);
    if (test.is(Op::Ne)) return eq(test[0], test[1]);
    if (!is_comparison(test.op()) || test[0].type().is_float()) return ~test;
    return test.is(Op::Lt) ? test[1] <= test[0] : test[1] < test[0];
}

Substitution assuming(Value test, bool outcome) {
    Substitution known;
    for (; test.is(Op::Not); outcome = !outcome) test = test[0];
    Values settled = analysis::clauses_of(test, outcome ? Op::And : Op::Or);
    settled.push_back(test);
    for (const Value clause : settled) {
        if (clause.is(Op::Literal)) continue;
        known.set(clause, test.context().boolean(outcome));
        known.set(opposite(clause), test.context().boolean(!outcome));
    }
    return known;
}

void drop_untaken(Block& block, Substitution& known) {
    drop_untaken(block, known, block.statements);
}

Values invariant_tests(const Statement& loop) {
    Values tests;
    std::optional<DependsOn> is_local;
    walk(loop.body(), [&](const Statement& statement) {
        const bool is_branch = statement.is(Kind::If) && !statement.rare;
        if (!is_branch && (!statement.is_access() || statement.gate().is_true())) return;
        if (!is_local) is_local.emplace(defined_within(loop));
        for (const Value clause :
             analysis::clauses_of(is_branch ? statement.condition() : statement.gate())) {
            if (!(*is_local)(clause) &&
                std::ranges::none_of(tests, [&](Value test) { return test.is(clause); }))
                tests.push_back(clause);
        }
    });
    return tests;
}

bool does_nothing(const Statement& loop) {
    return !effects(loop).are_observable() && !exits_early(loop) &&
           std::ranges::equal(loop.body().yields, loop.accumulators(), std::equal_to<Value>());
}

Statement given(Statement loop, Value test, bool outcome) {
    Substitution known = assuming(test, outcome);
    drop_untaken(loop.body(), known);
    const ValueMap<int> uses = count_uses(loop.body());
    std::erase_if(loop.body().statements, [&](const Statement& load) {
        return load.is(Kind::Load) && !uses.contains(load.results[0]);
    });
    return loop;
}

}  // namespace lanefold::schedule
