#include "schedule/gpu/slices.h"

#include <algorithm>
#include <ranges>

#include "analysis/speculation.h"
#include "schedule/gpu/independence.h"
#include "schedule/rewrite.h"

namespace lanefold::schedule::gpu {
namespace {

using namespace ir;

void keep_what_is_needed(Block& block, const ValueSet& arrays, ValueSet& needed) {
    for (Value yield : block.yields) collect(yield, needed);
    std::vector<Statement> kept;
    for (Statement& statement : std::views::reverse(block.statements)) {
        bool is_needed =
            statement.is(Kind::Exit) ||
            std::ranges::any_of(statement.results, [&](Value it) { return needed.contains(it); });
        const auto look = [&](const Statement& store) {
            is_needed |= store.is(Kind::Store) && arrays.contains(store.array());
        };
        look(statement);
        for (const Block& inner : statement.blocks) walk(inner, look);
        if (!is_needed) continue;
        for (Block& inner : statement.blocks) keep_what_is_needed(inner, arrays, needed);
        for (Value operand : statement.operands) collect(operand, needed);
        kept.push_back(std::move(statement));
    }
    std::ranges::reverse(kept);
    block.statements = std::move(kept);
}

}  // namespace

Statement slice_of(const Statement& loop, const ValueSet& arrays) {
    Statement slice = loop;
    ValueSet needed;
    keep_what_is_needed(slice.body(), arrays, needed);
    return slice;
}

bool may_run_ahead(const Statement& slice, const Statement& loop) {
    const ValueSet loaded = defined_within(slice);
    const bool has_checks = may_raise(loop);
    bool holds = !has_checks || !contains(slice.body(), Kind::While);
    std::vector<const Statement*> stores;  // that may come first in an iteration
    const auto note_store = [&](const Statement& statement) {
        if (statement.is(Kind::Store)) stores.push_back(&statement);
    };
    walk(loop.body(), [&](const Statement& statement) {
        if (statement.is_access() && analysis::has_overstated_extent(statement.array()))
            holds &= !has_checks;
        note_store(statement);
        if (statement.is_loop()) walk(statement.body(), note_store);
        if (!statement.is(Kind::Load) || !loaded.contains(statement.results[0])) return;
        holds &= std::ranges::none_of(stores,
                                      [&](auto* store) { return may_conflict(statement, *store); });
    });
    return holds;
}

void keep_accesses_in_range(Statement& loop) {
    walk(loop.body(), [](Statement& access) {
        for (size_t axis = 0; access.is_access() && axis < access.subscripts().size(); ++axis) {
            const Value subscript = access.subscripts()[axis];
            access.operands[1] =
                access.gate() & (0 <= subscript) & (subscript < extents_of(access.array())[axis]);
        }
    });
}

}  // namespace lanefold::schedule::gpu
