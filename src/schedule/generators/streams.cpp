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
constexpr int rows_that_repay_packing = 128;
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

// The bytes that one row writes in the first nest, as a size.
std::string row_bytes(const Draft& draft, const Statement& rows) {
    std::string size = "1";
    for (const Statement& columns : rows.body().statements) {
        walk(columns.is(Kind::For) ? columns.body() : Block{}, [&](const Statement& store) {
            if (store.is(Kind::Store))
                size = fmt::format("{}*{}", draft.label(columns), store.array().type().bytes());
        });
    }
    return size;
}

void propose_bands(Draft& draft) {
    const Run run = run_from(draft.block.statements);
    const int64_t cache = draft.planning.settings.machine.l2_bytes;
    const Label first = draft.label(*run.nests.front());
    const Label last = draft.label(*run.nests.back());
    std::string bytes = row_bytes(draft, *run.nests.front());
    const bool packs =
        std::ranges::any_of(run.nests, [](const Statement* rows) { return has_deep_reuse(*rows); });
    const int least = packs ? rows_that_repay_packing : 1;
    std::string height = fmt::format("{}+{}/{}", least, cache / 4, bytes);
    std::ranges::replace(height, '*', '/');
    draft.must("fuse {0} to {1} by {2} when {0}*{3} > {4} and {0} >= {5}", first, last, height,
               bytes, 4 * cache, std::max(8, 2 * least));
    draft.explain(first,
                  "when it is large, threads take bands of its rows through the nests that follow, "
                  "and what passes between them is never whole");
}

void fuse_in(Planning& planning, Block& block, analysis::Facts& facts) {
    std::vector<Statement>& statements = block.statements;
    for (size_t at = 0; at < statements.size(); ++at) {
        const Run run =
            statements[at].is(Kind::Allocate) ? run_from(std::span(statements).subspan(at)) : Run{};
        if (run.nests.size() > 1) {
            const auto first = statements.begin() + static_cast<ptrdiff_t>(at);
            const auto end = first + static_cast<ptrdiff_t>(run.count);
            Block holder{{}, {first, end}};
            ValueSet used;
            std::for_each(end, statements.end(), [&](const Statement& later) {
                for_each_use(later, [&](Value use) { collect(use, used); });
            });
            for (const Value yield : block.yields) collect(yield, used);
            for (const Statement& statement : holder.statements)
                std::ranges::copy_if(statement.results, std::back_inserter(holder.yields),
                                     [&](Value result) { return used.contains(result); });
            const Values kept = holder.yields;
            if (planning.propose(holder, facts, propose_bands)) {
                Substitution results;
                results.set(kept, holder.yields);
                std::for_each(end, statements.end(),
                              [&](Statement& later) { results.apply(later); });
                block.yields = results(block.yields);
                statements.insert(statements.erase(first, end), holder.statements.begin(),
                                  holder.statements.end());
                continue;
            }
        }
        if (statements[at].is(Kind::If)) {
            const analysis::Facts::Scope scope(facts);
            facts.enter(statements[at], 1);
            fuse_in(planning, statements[at].blocks[1], facts);
        }
        facts.pass(statements[at]);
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
        return analysis::Dependences(version, facts).carried().empty();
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
