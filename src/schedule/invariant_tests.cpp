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
        if (statement.is(Kind::Store) && statement.gate().is_false()) continue;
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
    Substitution known;
    known.set(test, test.context().boolean(outcome));
    known.set(~test, test.context().boolean(!outcome));
    drop_untaken(loop.body(), known, loop.body().statements);
    return loop;
}

}  // namespace lanefold::schedule
