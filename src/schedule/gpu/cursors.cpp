#include "schedule/gpu/cursors.h"

#include <algorithm>

#include "analysis/facts.h"
#include "ir/operations.h"

namespace lanefold::schedule::gpu {
namespace {

using namespace ir;

Values with_clauses(Values clauses, Value condition) {
    for (Value clause : analysis::clauses_of(condition)) {
        if (!clause.is_true()) clauses.push_back(clause);
    }
    return clauses;
}

// `next` as `place + 1` where all the clauses hold, and `place` elsewhere. Null if it is not that.
Value place_before(Value next, Values& clauses) {
    Value place;
    while (next.is(Op::Select)) {
        // The arm that does not move is the older node.
        const bool moves_when_true = next[2].id() < next[1].id();
        const Value stays = next[moves_when_true ? 2 : 1];
        if (place && !place.is(stays)) return {};
        place = stays;
        clauses = with_clauses(std::move(clauses), moves_when_true ? next[0] : ~next[0]);
        next = next[moves_when_true ? 1 : 2];
    }
    if (!next.is(Op::Add)) return {};
    for (const int side : {0, 1}) {
        const Value amount = next[1 - side];
        if (place && !place.is(next[side])) continue;
        if (amount.is(Op::Cast) && amount[0].type().is_bool()) {
            clauses = with_clauses(std::move(clauses), amount[0]);
        } else if (amount.as_integer() != 1) {
            continue;
        }
        return next[side];
    }
    return {};
}

}  // namespace

Cursors::Cursors(const Statement& loop) : loop_(loop) {
    for (size_t k = 0; k < loop.results.size(); ++k) {
        const size_t known = steps_.size();
        if (loop.results[k].type() != Scalar::I64 || !trace(k, loop, k)) steps_.resize(known);
    }
    note_stores(loop.body(), {});
}

// Goes back from what the loop yields, through steps and inner loops, to its accumulator.
bool Cursors::trace(size_t cursor, const Statement& loop, size_t accumulator) {
    Value next = loop.body().yields[accumulator];
    for (auto inner = loop.body().statements.rbegin();; ++inner) {
        while (!next.is(Op::Variable)) {
            Step& step = steps_.emplace_back(Step{cursor});
            next = step.place = place_before(next, step.clauses);
            if (!next) return false;
        }
        if (inner == loop.body().statements.rend())
            return next.is(loop.accumulators()[accumulator]);
        for (size_t k = 0; k < inner->results.size(); ++k) {
            if (!inner->results[k].is(next)) continue;
            if (!inner->is(Kind::For) || !trace(cursor, *inner, k)) return false;
            next = inner->initial()[k];
            break;
        }
    }
}

void Cursors::note_stores(const Block& block, const Values& holding) {
    for (const Statement& statement : block.statements) {
        for (size_t k = 0; k < statement.blocks.size(); ++k) {
            const bool is_branch = statement.is(Kind::If);
            note_stores(statement.blocks[k],
                        is_branch ? with_clauses(holding, k == 0 ? statement.condition()
                                                                 : ~statement.condition())
                                  : holding);
        }
        if (!statement.is(Kind::Store)) continue;
        const Values known = with_clauses(holding, statement.gate());
        const auto holds = [&](Value clause) {
            return std::ranges::any_of(known, [&](Value it) { return it.is(clause); });
        };
        for (const Step& step : steps_) {
            for (size_t axis = 0; axis < statement.subscripts().size(); ++axis) {
                const Value subscript = statement.subscripts()[axis];
                const bool never_wraps = loop_.initial()[step.cursor].as_integer() >= 0 &&
                                         subscript.is(Op::Select) &&
                                         subscript[0].is(step.place < 0);
                if ((never_wraps ? subscript[2] : subscript).is(step.place) &&
                    std::ranges::all_of(step.clauses, holds))
                    follows_[&statement].emplace(axis, step.cursor);
            }
        }
    }
}

bool Cursors::keep_apart(const Statement& a, const Statement& b) const {
    if (!a.array().is(b.array()) || !follows_.contains(&a) || !follows_.contains(&b)) return false;
    return std::ranges::any_of(follows_.at(&a),
                               [&](const auto& way) { return follows_.at(&b).contains(way); });
}

}  // namespace lanefold::schedule::gpu
