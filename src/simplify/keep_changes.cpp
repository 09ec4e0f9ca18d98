// The `keep-changes` pass. The caller sees its containers and instances as they were when a check
// failed. So a loop that changes such objects is serial, if the guard has left a check in it.
#include <algorithm>

#include "ir/effects.h"
#include "ir/operations.h"
#include "ir/walk.h"
#include "simplify/passes.h"

namespace lanefold::simplify {
namespace {

using namespace ir;

bool may_reach_callers_objects(const Kernel& kernel) {
    const auto is_given = [&](Value value) {
        return value.type().is_pointer() &&
               std::ranges::any_of(kernel.body.arguments, [&](Value it) { return it.is(value); });
    };
    bool found = false;
    walk(kernel.body, [&](const Statement& statement) {
        if (statement.is_access()) {
            const Value root = root_of(address_of(statement.array()));
            found |= root.is(Op::Owned) && is_given(root[0]);
        } else if (statement.is(Kind::Call) && statement.callee == Callee::Function) {
            found |= std::ranges::any_of(statement.operands, is_given);
        }
    });
    return found;
}

struct Contents {
    bool changes_objects = false;
    bool may_raise = false;
};

Contents mark_loops(Block& block) {
    Contents all;
    for (Statement& statement : block.statements) {
        for (Block& inner : statement.blocks) {
            const Contents own = mark_loops(inner);
            if (statement.is_loop() && statement.marks == Marks{})
                statement.serial |= own.changes_objects && own.may_raise;
            all.changes_objects |= own.changes_objects;
            all.may_raise |= own.may_raise;
        }
        all.changes_objects |=
            statement.is(Kind::Store) && owner_of(address_of(statement.array())) != 0;
        all.may_raise |= statement.is(Kind::Check) && !is_a_limit_of_kernels(statement);
    }
    return all;
}

}  // namespace

void keep_changes(Kernel& kernel, const target::Settings&) {
    if (may_reach_callers_objects(kernel)) mark_loops(kernel.body);
}

}  // namespace lanefold::simplify
