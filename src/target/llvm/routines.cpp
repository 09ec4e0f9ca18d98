#include "target/llvm/routines.h"

#include "ir/walk.h"

namespace lanefold::target {

using namespace ir;

bool is_lazy(const Statement& owner, size_t block) {
    if (owner.is(Kind::Try)) return block == 1;
    return owner.rare && block == 0 &&
           (contains(owner.blocks[0], Kind::For) || contains(owner.blocks[0], Kind::While));
}

bool is_routine(const Statement& owner, size_t block) {
    return owner.marks.threaded || is_lazy(owner, block);
}

Routine Routine::entry(const Kernel& kernel) { return {&kernel.body, kernel.body.arguments}; }

Routine Routine::within(const Statement& owner) {
    const Block& block = owner.blocks[owner.is(Kind::Try) ? 1 : 0];
    return {&block, free_variables(block), owner.is(Kind::For) ? owner.index() : Value()};
}

Sites::Sites(const Kernel& kernel) : functions_(kernel.functions) {
    const auto add = [&](const Statement& statement) {
        if (statement.is_access()) return;
        numbers_[&statement] = static_cast<int64_t>(statements_.size());
        statements_.push_back(&statement);
    };
    walk(kernel.body, add);
    for (const Kernel& function : functions_) {
        walk(function.body, [&](const Statement& statement) {
            add(statement);
            do_calls_allocate_ |= statement.is(Kind::Allocate) ||
                                  (statement.is(Kind::Call) && statement.callee == Callee::Host);
        });
    }
}

}  // namespace lanefold::target
