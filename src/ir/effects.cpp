#include "ir/effects.h"

#include <stdexcept>

namespace lanefold::ir {

Effects& Effects::operator|=(const Effects& other) {
    reads |= other.reads;
    writes |= other.writes;
    raises |= other.raises;
    allocates |= other.allocates;
    may_not_end |= other.may_not_end;
    ordered |= other.ordered;
    return *this;
}

Effects own_effects(const Statement& statement) {
    switch (statement.kind) {
    case Kind::Load: return {.reads = true};
    case Kind::Store: return {.reads = statement.atomic.has_value(), .writes = true};
    case Kind::Check: return {.raises = true, .ordered = !statement.unordered};
    case Kind::Allocate: return {.allocates = true};
    case Kind::Call: {
        const bool is_ours =
            statement.callee == Callee::Function || statement.callee == Callee::Host;
        return {.reads = true,
                .writes = true,
                .raises = statement.callee != Callee::Foreign,
                .allocates = is_ours,
                .may_not_end = true,
                .ordered = true};
    }
    case Kind::While: return {.may_not_end = true};
    case Kind::Barrier:
    case Kind::Exchange: return {.ordered = true};
    case Kind::Multiply: return {.reads = true, .ordered = true};
    case Kind::If:
    case Kind::For:
    case Kind::Exit:
    case Kind::Try:
    case Kind::Launch: return {};
    }
    throw std::logic_error("a statement has no kind");
}

Effects effects(const Statement& statement) {
    Effects all = own_effects(statement);
    for (const Block& block : statement.blocks) all |= effects(block);
    return all;
}

Effects effects(const Block& block) {
    Effects all;
    for (const Statement& statement : block.statements) all |= effects(statement);
    return all;
}

}  // namespace lanefold::ir
