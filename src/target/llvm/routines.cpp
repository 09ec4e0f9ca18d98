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

Sites::Sites(const Kernel& kernel) {
    walk(kernel.body, [&](const Statement& statement) {
        if (statement.is_access()) return;
        numbers_[&statement] = static_cast<int64_t>(statements_.size());
        statements_.push_back(&statement);
    });
}

}  // namespace lanefold::target
