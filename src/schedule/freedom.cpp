#include "schedule/freedom.h"

#include <fmt/core.h>

#include <algorithm>

#include "analysis/dependence.h"
#include "analysis/divergence.h"
#include "analysis/raising.h"
#include "analysis/reduction.h"
#include "analysis/speculation.h"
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
        if (analysis::must_keep_order(fold, loop, settings.math))
            forbid({&lanes, &copies, &threads}, analysis::why_it_keeps_order(fold));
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
        forbid({&freedom.against_copies, &freedom.against_threads}, reason);
        // Arms of a branch do not run in the order in which they are written.
        if (!conflict.is_forward || !is_innermost(loop) || contains(loop.body(), Kind::If))
            forbid({&freedom.against_lanes}, reason);
    }
}

// Lanes past the one that leaves have already run whatever stands before the last Exit. A
// check there only ends the whole steps, as an Exit does.
bool may_overshoot(const Statement& loop, analysis::Facts& facts) {
    const auto& body = loop.body().statements;
    const auto last_exit = std::find_if(body.rbegin(), body.rend(),
                                        [](const Statement& s) { return s.is(Kind::Exit); });
    const auto in_range = analysis::unconditional_accesses(loop, facts);
    return std::all_of(last_exit, body.rend(), [&](const Statement& s) {
        return s.is(Kind::Exit) || s.is(Kind::Check) || (s.is(Kind::Load) && in_range.contains(&s));
    });
}

void consider_checks(const Statement& loop, Freedom& freedom) {
    const bool may_repeat = !analysis::repeatable_start(loop).empty();
    if (has_ordered_effects(loop) && !analysis::has_one_error(loop) && !replay_of(loop)) {
        const std::string reason = "a check in it depends on what it writes";
        forbid({&freedom.against_copies}, reason);
        if (!may_repeat && !analysis::has_adjacent_checks(loop))
            forbid({&freedom.against_lanes}, reason);
    }
    if (const int depth = analysis::depth_of_wait_before_check(loop); depth >= 0) {
        const std::string reason = "a check in it follows a loop that may not end";
        forbid({&freedom.against_copies}, reason);
        if (!may_repeat || depth > 0) forbid({&freedom.against_lanes}, reason);
    }
}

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
    return freedom.against_threads.empty();
}

Freedom freedom_of(const Statement& loop, analysis::Facts& facts,
                   const target::Settings& settings) {
    Freedom freedom;
    const auto all = {&freedom.against_lanes, &freedom.against_copies, &freedom.against_threads};
    if (!is_counted(loop)) {
        forbid(all, "its number of iterations is not known ahead");
        return freedom;
    }
    consider_accumulators(loop, settings, freedom);
    if (!freedom.against_lanes.empty() && !freedom.against_threads.empty()) return freedom;

    consider_memory(loop, facts, freedom);
    if (exits_early(loop)) {
        forbid({&freedom.against_copies, &freedom.against_threads}, "it may stop early");
        if (!may_overshoot(loop, facts)) forbid({&freedom.against_lanes}, "it may stop early");
    }
    if (may_raise(loop)) consider_checks(loop, freedom);
    if (const char* obstacle = analysis::Divergence(loop).obstacle(loop))
        forbid({&freedom.against_lanes, &freedom.against_copies}, obstacle);
    if (!settings.machine.has_threads)
        forbid({&freedom.against_threads}, "the target has no threads");
    freedom.is_idempotent = is_idempotent(loop);
    return freedom;
}

}  // namespace lanefold::schedule
