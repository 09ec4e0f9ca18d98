#include "analysis/speculation.h"

#include <algorithm>

#include "analysis/divergence.h"
#include "analysis/reuse.h"
#include "ir/operations.h"

namespace lanefold::analysis {
namespace {

using namespace ir;

class Finder {
public:
    Finder(const Statement& loop, Facts& facts) : loop_(loop), facts_(facts), divergence_(loop) {}

    void search(const Statement& owner, const Block& block, bool is_conditional) {
        const Facts::Scope scope(facts_);
        // Lanes that are off run through the trips of an inner loop only if all lanes share them.
        if (owner.is(Kind::For) && (&owner == &loop_ || !divergence_.diverges(owner))) {
            assume_clamped_range(owner, facts_);
        }
        is_conditional |=
            owner.is(Kind::If) || owner.is(Kind::While) || (owner.is_loop() && exits_early(owner));
        for (const Statement& statement : block.statements) {
            for (const Block& inner : statement.blocks) search(statement, inner, is_conditional);
            if (statement.is_access() && (is_conditional || !statement.gate().is_true()) &&
                may_run(statement))
                found.insert(&statement);
        }
    }

    std::unordered_set<const Statement*> found;

private:
    bool may_run(const Statement& access) {
        const Motion motion = motion_of(access, loop_.index(),
                                        [&](Value value) { return divergence_.varies(value); });
        return (access.is(Kind::Load) || motion == Motion::Contiguous) &&
               motion != Motion::Irregular && is_in_range(access, facts_);
    }

    const Statement& loop_;
    Facts& facts_;
    Divergence divergence_;
};

}  // namespace

void assume_clamped_range(const Statement& loop, Facts& facts) {
    const auto clamp_of = [&](Value bound, Op op) {
        return bound.is(op) && loop.step().as_integer() == 1 ? bound[1] : bound;
    };
    facts.assume_in_range(loop.index(), clamp_of(loop.begin(), Op::Max),
                          clamp_of(loop.end(), Op::Min), loop.step());
}

bool is_in_range(const Statement& access, Facts& facts) {
    for (size_t axis = 0; axis < rank_of(access.array()); ++axis) {
        const Value subscript = access.subscripts()[axis];
        if (subscript.type() != Scalar::I64) return false;
        if (!facts.proves(0 <= subscript) ||
            !facts.proves(subscript < extents_of(access.array())[axis]))
            return false;
    }
    return true;
}

Value overstated_extent(Value rows) { return bitcast(Scalar::I64, cast(Scalar::U64, rows)); }

bool has_overstated_extent(Value array) {
    return std::ranges::any_of(extents_of(array),
                               [](Value extent) { return extent.is(Op::Bitcast); });
}

std::unordered_set<const Statement*> unconditional_accesses(const Statement& loop, Facts& facts) {
    Finder finder(loop, facts);
    finder.search(loop, loop.body(), false);
    return std::move(finder.found);
}

}  // namespace lanefold::analysis
