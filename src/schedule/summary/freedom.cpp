#include "schedule/summary/freedom.h"

#include <algorithm>

#include "analysis/divergence.h"
#include "analysis/raising.h"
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

void consider_accumulators(Summary& summary, const target::Settings& settings, Freedom& freedom) {
    auto& [lanes, copies, threads, is_idempotent] = freedom;
    const Statement& loop = summary.loop;
    const analysis::Reductions& reductions = summary.reductions();
    forbid({&lanes, &copies, &threads}, summary.why_results_keep_order(settings.math));
    for (const analysis::Fold& fold : reductions.folds) {
        if (analysis::needs_order(fold, loop))
            forbid({&lanes, &copies}, "an inner loop updates its minimum or maximum");
    }
    for (const analysis::Choice& choice : reductions.choices) {
        // A piece that took nothing must lose the merge, which only a strict comparison ensures.
        if (choice.comparison != Op::Lt)
            forbid({&threads}, "it keeps the last value that passes a test");
    }
}

void consider_memory(Summary& summary, Freedom& freedom) {
    const Statement& loop = summary.loop;
    for (const analysis::Conflict& conflict : summary.conflicts()) {
        const std::string reason = summary.describe(conflict);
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

bool has_divisible_results(Summary& summary, const target::Settings& settings) {
    Freedom freedom;
    consider_accumulators(summary, settings, freedom);
    return freedom.against_threads.empty();
}

Freedom freedom_of(Summary& summary, const target::Settings& settings) {
    const Statement& loop = summary.loop;
    Freedom freedom;
    const auto all = {&freedom.against_lanes, &freedom.against_copies, &freedom.against_threads};
    if (!is_counted(loop)) {
        forbid(all, loop.serial ? "it calls, links objects, or may fail as it changes them"
                                : "its number of iterations is not known ahead");
        return freedom;
    }
    consider_accumulators(summary, settings, freedom);
    if (!freedom.against_lanes.empty() && !freedom.against_threads.empty()) return freedom;

    consider_memory(summary, freedom);
    if (exits_early(loop)) {
        forbid({&freedom.against_copies, &freedom.against_threads}, "it may stop early");
        if (!may_overshoot(loop, summary.facts))
            forbid({&freedom.against_lanes}, "it may stop early");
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
