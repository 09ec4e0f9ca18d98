// Nests that stream through memory: fewer passes over it, longer loops, and fewer tests in them.
#include <algorithm>

#include "analysis/reduction.h"
#include "ir/effects.h"
#include "schedule/bands.h"
#include "schedule/dense.h"
#include "schedule/generators/generators.h"
#include "schedule/invariant_tests.h"

namespace lanefold::schedule {
namespace {

using namespace ir;

constexpr size_t longest_run = 32;  // of statements that are fused
constexpr size_t most_nests_joined = 8;
constexpr int longest_short_axis = 16;
constexpr size_t most_statements_unswitched = 60;
constexpr size_t most_statements_in_a_short_loop = 8;

// Statements whose nests all run over the same rows, from an allocation on.
struct Run {
    size_t count = 0;
    std::vector<const Statement*> nests;  // the general version of each
};

Run run_from(std::span<const Statement> statements) {
    Run run;
    for (size_t k = 0; k < std::min(statements.size(), longest_run); ++k) {
        if (is_preamble(statements[k])) continue;
        std::vector<const Statement*> nests;
        const bool has_only_nests =
            for_each_rows(statements[k], [&](const Statement& rows) { nests.push_back(&rows); });
        if (!has_only_nests || nests.empty() || is_innermost(*nests.back()) ||
            (!run.nests.empty() && !nests.back()->end().is(run.nests[0]->end())))
            break;
        run.nests.insert(run.nests.end(), nests.begin(), nests.end());
        run.count = k + 1;
    }
    return run;
}

void propose_bands(Draft& draft) {
    const Run run = run_from(draft.block.statements);
    const Model& model = draft.planning.model;
    const Label first = draft.label(*run.nests.front());
    const Label last = draft.label(*run.nests.back());
    std::vector<Region> written = regions_of(run.nests.front()->body());
    std::erase_if(written, [](const Region& region) { return !region.is_written; });
    const std::string row = draft.planning.bytes(written);
    // Each band packs the operands of a product again.
    const bool packs =
        std::ranges::any_of(run.nests, [](const Statement* rows) { return has_deep_reuse(*rows); });
    const int64_t least = packs ? model.reuses_that_hide_a_copy(0.1) : 1;
    draft.must("fuse {0} to {1} by {2}+{3}/({4}) when {0}*({4}) > {5} and {0} >= {6}", first, last,
               least, model.block_bytes() / 2, row, model.bytes_that_repay(0.75),
               std::max<int64_t>(8, 2 * least));
    draft.explain(first,
                  "when it is large, threads take bands of its rows through the nests that follow, "
                  "and what passes between them is never whole");
}

void fuse_in(Planning& planning, Block& block, analysis::Facts& facts) {
    std::vector<Statement>& statements = block.statements;
    for (size_t at = 0; at < statements.size(); ++at) {
        const Run run =
            statements[at].is(Kind::Allocate) ? run_from(std::span(statements).subspan(at)) : Run{};
        if (run.nests.size() > 1 && planning.propose(block, at, run.count, facts, propose_bands))
            continue;
        if (statements[at].is(Kind::If)) {
            const analysis::Facts::Scope scope(facts);
            facts.enter(statements[at], 1);
            fuse_in(planning, statements[at].blocks[1], facts);
        }
        facts.pass(statements[at]);
    }
}

// How many nests in a row each touch an array that an earlier one does, and only stream through it.
size_t count_of_sharers(std::span<const Statement> statements) {
    ValueSet arrays;
    size_t count = 0;
    for (; count < std::min(statements.size(), most_nests_joined); ++count) {
        const Statement* loop = guarded_loop(statements[count]);
        if (loop == nullptr || has_deep_reuse(*loop)) break;
        ValueSet own;
        walk(loop->body(), [&](const Statement& access) {
            if (access.is_access()) own.insert(access.array());
        });
        if (count > 0 &&
            (!loop->end().is(guarded_loop(statements[0])->end()) ||
             std::ranges::none_of(own, [&](Value array) { return arrays.contains(array); })))
            break;
        arrays.merge(own);
    }
    return count;
}

void join_in(Planning& planning, Block& block, analysis::Facts& facts, bool is_apart) {
    std::vector<Statement>& statements = block.statements;
    for (size_t at = 0; at < statements.size(); ++at) {
        const auto join = [](Draft& draft) {
            std::vector<const Statement*> loops;
            loops.reserve(draft.block.statements.size());
            for (const Statement& nest : draft.block.statements)
                loops.push_back(guarded_loop(nest));
            const std::string remark =
                "fused with the loop on line " + std::to_string(loops[0]->position.line);
            for (const Statement* later : std::span(loops).subspan(1))
                draft.planning.kernel.remarks.push_back({later->position, remark});
            draft.must("join {} to {}", draft.label(*loops[0]), draft.label(*loops.back()));
        };
        size_t count = at + 1 < statements.size() && guarded_loop(statements[at + 1]) != nullptr
                           ? count_of_sharers(std::span(statements).subspan(at))
                           : 0;
        planning.is_under_a_guard = is_apart;
        while (count > 1 && !planning.propose(block, at, count, facts, join)) --count;
        Statement& statement = statements[at];
        for (size_t side = statement.first_hot_block(); count < 2 && side < statement.blocks.size();
             ++side) {
            const analysis::Facts::Scope scope(facts);
            facts.enter(statement, side);
            join_in(planning, statement.blocks[side], facts, is_apart || statement.no_overlap);
        }
        facts.pass(statement);
    }
}

// The number of a test that is worth taking out of the loop, or 0.
size_t test_to_take_out(const Statement& loop, analysis::Facts& facts) {
    size_t size = 0;
    walk(loop.body(), [&](const Statement& inner) {
        size += inner.marks == Marks{} ? 1 : most_statements_unswitched;
    });
    if (size > most_statements_unswitched || loop.marks != Marks{}) return 0;
    const auto is_parallel = [&](const Statement& version) {
        return Summary(version, facts).is_parallel();
    };
    const Values tests = invariant_tests(loop);
    // In a short scalar loop, even a branch that is always predicted is much of the time.
    if (!tests.empty() && size <= most_statements_in_a_short_loop && is_innermost(loop) &&
        !analysis::find_reductions(loop).recurrences.empty())
        return 1;
    for (size_t k = 0; k < tests.size(); ++k) {
        const Statement yes = given(loop, tests[k], true);
        const Statement no = given(loop, tests[k], false);
        if (does_nothing(yes) || does_nothing(no) ||
            (!is_parallel(loop) && is_parallel(yes) && is_parallel(no)))
            return k + 1;
    }
    return 0;
}

}  // namespace

void join_neighbours(Planning& planning) {
    analysis::Facts facts;
    join_in(planning, planning.kernel.body, facts, false);
}

void fuse_by_bands(Planning& planning) {
    analysis::Facts facts;
    fuse_in(planning, planning.kernel.body, facts);
}

// Only whole nests: a sweep inside a time loop keeps its rows, for `tile-time`.
void coalesce_dense_loops(Planning& planning) {
    rewrite_loops(
        planning.kernel, Order::OuterFirst,
        [&](Statement& root, analysis::Facts& facts, Builder& build) {
            const std::vector<const Statement*> nest = perfect_nest(root);
            DependsOn is_local(defined_within(root));
            const auto coalesce = [&](size_t first, size_t last,
                                      bool is_elementwise) -> std::optional<Values> {
                const DenseWalk walk =
                    dense_walk(PerfectNest(nest).subspan(first, last - first + 1), is_local);
                if (!walk.holds || walk.is_elementwise != is_elementwise) return std::nullopt;
                return planning.propose(root, facts, build, [&](Draft& draft, const Label& outer) {
                    const Label& inner = planning.label(*nest[last]);
                    draft.must(
                        "coalesce {} to {} in {}{}", planning.label(*nest[first]), inner, outer,
                        is_elementwise ? ""
                                       : fmt::format(" when {} <= {}", inner, longest_short_axis));
                    draft.explain(nest[first]->position,
                                  is_elementwise
                                      ? "one loop with those inside it, when the arrays are dense"
                                      : "one loop with the next, when that is short and the arrays "
                                        "are dense");
                });
            };
            for (size_t first = 0; first + 1 < nest.size(); ++first) {
                if (auto results = coalesce(first, nest.size() - 1, true)) return results;
            }
            // Colours or coordinates, under rows and columns.
            if (nest.size() > 2 && !has_deep_reuse(root)) {
                if (auto results = coalesce(nest.size() - 2, nest.size() - 1, false))
                    return results;
            }
            return std::optional(build.append(std::move(root)).results);
        });
}

void tile_time_loops(Planning& planning) {
    const LoopRewrite tile = proposing(
        planning, [](Draft& draft, const Label& steps) { draft.may("tile-time {}", steps); });
    const auto is_nest = [](const Statement& loop) {
        return is_counted(loop) && !is_innermost(loop);
    };
    rewrite_loops(planning.kernel, Order::OuterFirst,
                  [&](Statement& steps, analysis::Facts& facts, Builder& build) {
                      if (steps.marks.threaded)
                          return std::optional(build.append(std::move(steps)).results);
                      return std::ranges::count_if(steps.body().statements, is_nest) > 1
                                 ? tile(steps, facts, build)
                                 : std::nullopt;
                  });
}

void unswitch_loops(Planning& planning) {
    rewrite_loops(
        planning.kernel, Order::OuterFirst,
        [&](Statement& loop, analysis::Facts& facts, Builder& build) {
            const size_t number = test_to_take_out(loop, facts);
            if (number == 0) return std::optional<Values>();
            return planning.propose(loop, facts, build, [&](Draft& draft, const Label& label) {
                draft.must("unswitch {} {}", label, number);
                draft.explain(loop.position,
                              "a test that does not change in it is made ahead of it");
            });
        });
}

}  // namespace lanefold::schedule
