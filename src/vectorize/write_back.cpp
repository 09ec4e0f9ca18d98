#include "vectorize/write_back.h"

#include "analysis/reuse.h"
#include "ir/operations.h"
#include "ir/walk.h"

namespace lanefold::vectorize {
namespace {

using namespace ir;

constexpr int most_cases = 10;  // conditions that are tried both ways

bool holds(const Block& block, const Statement& wanted) {
    bool found = false;
    walk(block, [&](const Statement& statement) { found |= &statement == &wanted; });
    return found;
}

// When an iteration stores to the place of `store`, given that its lanes get as far as `store`.
Value stored_when(const Block& block, const Statement& store, analysis::Divergence& divergence) {
    Value when = store.gate().context().boolean(false);
    for (const Statement& statement : block.statements) {
        const auto within = [&](size_t k) {
            return stored_when(statement.blocks[k], store, divergence);
        };
        if (statement.is(Kind::Exit)) break;
        if (statement.is(Kind::Store) && analysis::same_place(statement, store)) {
            when = when | statement.gate();
        } else if (statement.is(Kind::If) && divergence.varies(statement.condition())) {
            when =
                when | (statement.condition() & within(0)) | (~statement.condition() & within(1));
        } else if (!statement.is_loop() || !divergence.diverges(statement)) {
            for (size_t k = 0; k < statement.blocks.size(); ++k) {
                if (holds(statement.blocks[k], store)) when = when | within(k);
            }
        }
    }
    return when;
}

bool is_always_true(Value condition, int cases = most_cases) {
    if (condition.is(Op::Literal) || cases == 0) return condition.is_true();
    Value atom = condition;
    while (atom.is(Op::And) || atom.is(Op::Or) || atom.is(Op::Not)) atom = atom[0];
    const auto holds_if = [&](bool truth) {
        Substitution assumed;
        assumed.set(atom, atom.context().boolean(truth));
        assumed.set(~atom, atom.context().boolean(!truth));
        return is_always_true(assumed(condition), cases - 1);
    };
    return holds_if(false) && holds_if(true);
}

}  // namespace

bool may_write_back(const Statement& store, const Statement& loop, analysis::Divergence& divergence,
                    const ValueSet& allocations) {
    return allocations.contains(root_of(address_of(store.array()))) ||
           is_always_true(stored_when(loop.body(), store, divergence));
}

}  // namespace lanefold::vectorize
