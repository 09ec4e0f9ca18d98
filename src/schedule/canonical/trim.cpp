// The `trim` pass.
//
//     for c:                                        for c:
//         for k in range(3):                 ->         for k in range(max(0, -i), min(3, n - i)):
//             if 0 <= i + k < n: s += ...                   s += ...
//
// The channels `c` will have the lanes, so all their sums must have the same bounds.
#include "schedule/canonical/trim.h"

#include <algorithm>

#include "schedule/passes.h"
#include "schedule/rewrite.h"
#include "simplify/passes.h"

namespace lanefold::schedule {
namespace {

using namespace ir;
using analysis::Facts;
using analysis::Polynomial;

constexpr int64_t fewest_channels = 8;

// Whether a loop leaves all as it was, given what `known` says of its conditions.
bool is_idle(const Statement& loop, Substitution& known);

bool has_no_effect(const Block& block, Substitution& known) {
    return std::ranges::all_of(block.statements, [&](const Statement& statement) {
        if (statement.is_access() && known(statement.gate()).is_false()) {
            if (statement.is(Kind::Load))
                known.set(statement.results[0], known(statement.fallback()));
            return true;
        }
        if (statement.is(Kind::Check)) return known(statement.condition()).is_true();
        if (statement.is(Kind::For)) return is_idle(statement, known);
        if (!statement.is(Kind::If)) return statement.is(Kind::Load);
        const Value condition = known(statement.condition());
        const Block& taken = statement.blocks[condition.is_true() ? 0 : 1];
        if (!condition.is(Op::Literal) || !has_no_effect(taken, known)) return false;
        known.set(statement.results, known(taken.yields));
        return true;
    });
}

bool is_idle(const Statement& loop, Substitution& known) {
    if (!has_no_effect(loop.body(), known)) return false;
    for (size_t k = 0; k < loop.results.size(); ++k) {
        const Value before = loop.accumulators()[k];
        const Value after = known(loop.body().yields[k]);
        if (!after.is(before) &&
            !(after.type().is_integer() && Polynomial::of(after) == Polynomial::of(before)))
            return false;
    }
    known.set(loop.results, known(loop.initial()));
    return true;
}

struct Clause {
    Value comparison;
    Polynomial gap;  // not negative just where work may be done
};

// The facts are those just before the loop.
std::vector<Clause> clauses_that_idle(const Statement& loop, Facts& facts) {
    const Facts::Scope scope(facts);
    facts.enter(loop);
    DependsOn moves(loop.index());
    std::vector<Clause> clauses;
    ValueSet seen;
    const auto consider = [&](Value node) {
        seen.insert(node);
        if (!(node.is(Op::Lt) || node.is(Op::Le)) || !node[0].type().is_integer()) return;
        for (const bool holds : {true, false}) {
            Substitution known;
            known.set(node, node.context().boolean(!holds));
            const std::vector<Polynomial> gaps = facts.constraints_from(node, holds);
            if (gaps.size() == 1 && is_idle(loop, known)) clauses.push_back({node, gaps[0]});
        }
    };
    for_each_use(loop.body(), [&](Value use) {
        post_order(use, [&](Value node) { return seen.contains(node) || !moves(node); }, consider);
    });
    return clauses;
}

class Trimmer {
public:
    void run(Block& block, const Statement* channels) {
        for (Statement& statement : block.statements) {
            if (statement.plain) continue;
            const bool is_sum = is_counted(statement) && !statement.results.empty();
            if (is_sum && channels != nullptr) {
                Statement trimmed = statement;
                Attempt attempt{DependsOn(defined_within(*channels))};
                trim(trimmed, attempt);
                if (attempt.has_changed && !attempt.would_diverge) {
                    statement = std::move(trimmed);
                    loops.merge(attempt.loops);
                }
            }
            const bool may_have_lanes =
                is_counted(statement) && !is_sum &&
                facts_.rough_interval(statement.end() - statement.begin()).max >= fewest_channels;
            for (size_t side = 0; side < statement.blocks.size(); ++side) {
                const Facts::Scope scope(facts_);
                facts_.enter(statement, side);
                run(statement.blocks[side], may_have_lanes ? &statement : nullptr);
            }
            facts_.pass(statement);
        }
    }

    ValueSet loops;

private:
    struct Attempt {
        DependsOn varies;  // within the loop over channels
        ValueSet loops;
        bool has_changed = false;
        bool would_diverge = false;
    };

    void trim(Statement& loop, Attempt& attempt) {
        attempt.loops.insert(loop.index());
        IndexRange range{loop.begin(), loop.end()};
        Substitution settled;
        const std::vector<Clause> clauses = clauses_that_idle(loop, facts_);
        {
            const Facts::Scope scope(facts_);
            facts_.enter(loop);
            for (const auto& [comparison, gap] : clauses) {
                const bool is_kept = range.keep_where(gap, loop.index(), attempt.varies, facts_);
                (is_kept ? attempt.has_changed : attempt.would_diverge) = true;
                const bool holds = facts_.constraints_from(comparison, true) == std::vector{gap};
                if (is_kept) settled.set(comparison, comparison.context().boolean(holds));
            }
            settled.apply(loop.body());
            for (Statement& inner : loop.body().statements) {
                if (is_counted(inner)) trim(inner, attempt);
            }
        }
        loop.set_begin(range.begin);
        loop.set_end(range.end);
    }

    Facts facts_;
};

}  // namespace

bool IndexRange::keep_where(const Polynomial& gap, Value index, DependsOn& varies, Facts& facts) {
    const int64_t slope = gap.coefficient_of(index).as_constant().value_or(0);
    const Polynomial rest = gap.without(index);
    if (slope == 0 || !rest.is_valid() || std::ranges::any_of(rest.atoms(), std::ref(varies)) ||
        facts.interval(rest).magnitude() > INT64_MAX / 2)
        return false;
    const Value reach = floordiv(rest.to_value(index.context()), std::abs(slope));
    if (slope > 0) begin = maximum(begin, -reach);
    if (slope < 0) end = minimum(end, reach + 1);
    return true;
}

ValueSet loops_to_trim(const Kernel& kernel) {
    Block copy = kernel.body;
    Trimmer trimmer;
    trimmer.run(copy, nullptr);
    return std::move(trimmer.loops);
}

void trim(Kernel& kernel, const target::Settings& settings) {
    Trimmer trimmer;
    trimmer.run(kernel.body, nullptr);
    walk(kernel.body, [&](const Statement& loop) {
        if (loop.is(Kind::For) && trimmer.loops.contains(loop.index()))
            kernel.remarks.push_back({loop.position, "it runs only over the taps that are inside"});
    });
    if (!trimmer.loops.empty()) simplify::simplify(kernel, settings);
}

}  // namespace lanefold::schedule
