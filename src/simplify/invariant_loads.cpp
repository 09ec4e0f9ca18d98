#include "simplify/invariant_loads.h"

#include <algorithm>
#include <ranges>

#include "analysis/reuse.h"
#include "ir/builder.h"
#include "ir/walk.h"

namespace lanefold::simplify {
namespace {

using ir::Block;
using ir::Kind;
using ir::Statement;
using ir::Value;

// Where it is out of range, the loop raises before it uses the value.
Value load_ahead(ir::Context& context, const Statement& load, Block& before) {
    for (const Statement& earlier : std::views::reverse(before.statements)) {
        if (!earlier.is(Kind::Load) && !earlier.is(Kind::Check)) break;
        if (earlier.is(Kind::Load) && earlier.gate().is_true() &&
            analysis::same_place(earlier, load))
            return earlier.results[0];
    }
    Value in_range = context.boolean(true);
    for (size_t axis = 0; axis < rank_of(load.array()); ++axis) {
        const Value subscript = load.subscripts()[axis];
        in_range = in_range & (0 <= subscript) & (subscript < extents_of(load.array())[axis]);
    }
    const ir::Values subscripts(load.subscripts().begin(), load.subscripts().end());
    return ir::Builder(context, before).load(load.array(), subscripts, in_range);
}

}  // namespace

void lift_invariant_loads(ir::Context& context, Statement& loop, Block& before) {
    if (!loop.no_overlap) return;
    ir::DependsOn varies(defined_within(loop));
    const auto is_fixed = [&](const Statement& load) {
        bool holds = load.is(Kind::Load) && load.gate().is_true() &&
                     load.array().type().is_integer() &&
                     std::ranges::none_of(load.operands, std::ref(varies));
        if (!holds) return false;
        ir::walk(loop.body(), [&](const Statement& store) {
            holds &= !store.is(Kind::Store) || !analysis::may_read_back(load, store);
        });
        return holds;
    };
    ir::Substitution lifted;
    ir::ValueSet gone;
    for (const Statement& load : loop.body().statements) {
        if (!is_fixed(load)) continue;
        lifted.set(load.results[0], load_ahead(context, load, before));
        gone.insert(load.results[0]);
    }
    if (gone.empty()) return;
    std::erase_if(loop.body().statements, [&](const Statement& load) {
        return load.is(Kind::Load) && gone.contains(load.results[0]);
    });
    lifted.apply(loop.body());
}

}  // namespace lanefold::simplify
