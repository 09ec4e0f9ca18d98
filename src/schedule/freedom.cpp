// Legality: which reorderings a loop allows, and in plain words why not.
#include <fmt/core.h>

#include <algorithm>

#include "analysis/dependence.h"
#include "analysis/divergence.h"
#include "analysis/reduction.h"
#include "analysis/speculation.h"
#include "schedule/nest.h"
#include "schedule/replay.h"
#include "schedule/rewrite.h"

namespace lanefold::schedule {
namespace {

using namespace ir;

void forbid(std::initializer_list<std::string*> transformations, const std::string& reason) {
    for (std::string* obstacle : transformations) {
        if (obstacle->empty()) *obstacle = reason;
    }
}

std::string name_of_variable(Value variable) {
    return variable.name().empty() ? "a value" : variable.name();
}

void consider_accumulators(const Statement& loop, const target::Settings& settings,
                           Freedom& freedom) {
    auto& [lanes, copies, threads, is_idempotent] = freedom;
    const analysis::Reductions reductions = analysis::find_reductions(loop);
    for (Value recurrence : reductions.recurrences) {
        forbid({&lanes, &copies, &threads},
               fmt::format("each iteration needs {} from the one before",
                           name_of_variable(recurrence)));
    }
    for (const analysis::Fold& fold : reductions.folds) {
        if (analysis::changes_rounding(fold, loop) &&
            settings.math == target::MathMode::Reproducible) {
            forbid({&lanes, &copies, &threads},
                   "math=\"reproducible\" keeps the order of a float sum");
        }
        if (analysis::needs_order(fold, loop))
            forbid({&lanes, &copies}, "an inner loop updates its minimum or maximum");
    }
    for (const analysis::Choice& choice : reductions.choices) {
        // A piece that took nothing must lose the merge, which only a strict comparison ensures.
        if (choice.comparison != Op::Lt)
            forbid({&threads}, "it keeps the last value that passes a test");
    }
}

void consider_memory(const Statement& loop, analysis::Facts& facts, Freedom& freedom) {
    for (const analysis::Conflict& conflict : analysis::Dependences(loop, facts).carried()) {
        const Statement& store =
            *(conflict.first->is(Kind::Store) ? conflict.first : conflict.second);
        const std::string reason =
            !loop.no_overlap
                ? "its arrays may overlap"
                : fmt::format("line {} writes elements of {} that other iterations may use",
                              store.position.line, name_of_array(store.array()));
        forbid({&freedom.copies, &freedom.threads}, reason);
        // Arms of a branch do not run in the order in which they are written.
        if (!conflict.is_forward || !is_innermost(loop) || contains(loop.body(), Kind::If))
            forbid({&freedom.lanes}, reason);
    }
}

// Lanes past the one that leaves have already run whatever stands before the last Exit.
bool may_overshoot(const Statement& loop, analysis::Facts& facts) {
    const auto& body = loop.body().statements;
    const auto last_exit = std::find_if(body.rbegin(), body.rend(),
                                        [](const Statement& s) { return s.is(Kind::Exit); });
    const auto in_range = analysis::unconditional_accesses(loop, facts);
    return std::all_of(last_exit, body.rend(), [&](const Statement& s) {
        return s.is(Kind::Exit) || (s.is(Kind::Load) && in_range.contains(&s));
    });
}

// Lanes leave an inner loop together. If a later iteration never ends it, an earlier one never gets
// to a check beyond it.
class EndlessLoops {
public:
    explicit EndlessLoops(const Statement& loop) {
        walk(loop.body(), [&](const Statement& s) {
            for (const Value result : s.results) is_data_.add(result);
        });
        visit(loop.body());
    }

    bool precede_a_check = false;

private:
    bool may_not_end(const Statement& loop) {
        return loop.is(Kind::While) || is_data_(loop.begin()) || is_data_(loop.end()) ||
               loop.end().as_integer() > INT32_MAX;
    }

    void visit(const Block& block) {
        for (const Statement& statement : block.statements) {
            precede_a_check |= statement.is(Kind::Check) && count_ > 0;
            const int before = count_;
            for (const Block& inner : statement.blocks) visit(inner);
            if (!statement.is_loop()) continue;
            // The next trip's checks come after the loops in this one.
            if (count_ > before) precede_a_check |= has_own_check(statement.body());
            count_ += may_not_end(statement);
        }
    }

    bool has_own_check(const Block& block) {
        return std::ranges::any_of(block.statements, [&](const Statement& statement) {
            if (statement.is_loop() && may_not_end(statement)) return false;
            return statement.is(Kind::Check) ||
                   std::ranges::any_of(statement.blocks,
                                       [&](const Block& inner) { return has_own_check(inner); });
        });
    }

    Dependence is_data_{ValueSet{}};
    int count_ = 0;
};

bool is_idempotent(const Statement& loop) {
    bool holds = loop.results.empty();
    walk(loop.body(), [&](const Statement& load) {
        holds = holds && !(load.is(Kind::Load) && reads_own_writes(loop, load));
    });
    return holds;
}

}  // namespace

bool has_divisible_results(const Statement& loop, const target::Settings& settings) {
    Freedom freedom;
    consider_accumulators(loop, settings, freedom);
    return freedom.threads.empty();
}

Freedom freedom_of(const Statement& loop, analysis::Facts& facts,
                   const target::Settings& settings) {
    Freedom freedom;
    const auto all = {&freedom.lanes, &freedom.copies, &freedom.threads};
    if (!is_counted(loop)) {
        forbid(all, "its number of iterations is not known ahead");
        return freedom;
    }
    consider_accumulators(loop, settings, freedom);
    if (!freedom.lanes.empty() && !freedom.threads.empty()) return freedom;

    consider_memory(loop, facts, freedom);
    if (exits_early(loop)) {
        forbid({&freedom.copies, &freedom.threads}, "it may stop early");
        if (!may_overshoot(loop, facts)) forbid({&freedom.lanes}, "it may stop early");
    }
    if (may_raise(loop) && !replay_of(loop))
        forbid({&freedom.lanes, &freedom.copies}, "a check in it depends on what it writes");
    if (may_raise(loop) && EndlessLoops(loop).precede_a_check)
        forbid({&freedom.lanes, &freedom.copies}, "a check in it follows a loop that may not end");
    if (const char* obstacle = analysis::Divergence(loop).obstacle(loop))
        forbid({&freedom.lanes, &freedom.copies}, obstacle);
    if (!settings.machine.has_threads) forbid({&freedom.threads}, "the target has no threads");
    freedom.is_idempotent = is_idempotent(loop);
    return freedom;
}

}  // namespace lanefold::schedule
