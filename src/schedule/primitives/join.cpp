// join i to i.2
//
//     for i: t[i] = F(i)           ->        for i: t[i] = F(i); out[i] = G(t[i])
//     for i.2: out[i] = G(t[i])
//
// Each nest came with a guard of its own. The joined one needs them all, and that no array of one
// nest overlaps an array of another; otherwise they run as they stand.
#include <algorithm>

#include "schedule/plan/primitive.h"
#include "simplify/overlap.h"

namespace lanefold::schedule {
namespace {

using namespace ir;

// Appends the work of `b` to `a`, down to the innermost loops. False if they differ in shape, or if
// one could not run in lanes, which would hold the other back.
bool append_work(Statement& a, Statement b) {
    if (!is_counted(b) || !a.begin().is(b.begin()) || !a.end().is(b.end()) || exits_early(a) ||
        exits_early(b) || is_innermost(a) != is_innermost(b))
        return false;
    Substitution same_index;
    same_index.set(b.index(), a.index());
    same_index.apply(b.body());
    const auto join = [](auto& to, const auto& more) {
        to.insert(to.end(), more.begin(), more.end());
    };
    auto& work = a.body().statements;
    if (is_innermost(a)) {
        join(work, b.body().statements);
    } else if (work.size() != 1 || b.body().statements.size() != 1 || !is_counted(work[0]) ||
               !append_work(work[0], b.body().statements[0])) {
        return false;
    }
    join(a.operands, b.initial());
    join(a.body().arguments, b.accumulators());
    join(a.body().yields, b.body().yields);
    join(a.results, b.results);
    return analysis::find_reductions(a).recurrences.empty();
}

void require_parallel_throughout(Summary nest) {
    for (const Statement* loop = &nest.loop;; loop = loop->body().statements.data()) {
        require(nest.of(*loop).is_parallel(), "an iteration would overtake one that it needs");
        if (is_innermost(*loop)) return;
    }
}

void join(Draft& draft, Words& words) {
    const Label first = words.loop();
    words.expect("to");
    const Label last = words.loop();
    words.end();
    const auto [depth, count] = run_of_statements(draft, first, last);
    Site site(draft, first, depth);

    Statement joined;
    Value is_safe = site.context.boolean(true);
    ValueSet earlier_results;
    for (const Statement& next : std::span(site.block->statements).subspan(site.at, count)) {
        const Statement* loop = guarded_loop(next);
        require(loop != nullptr, "one of them is no loop, or has checks, marks or overlap");
        DependsOn needs_earlier(earlier_results);
        for_each_use(next, [&](Value use) {
            require(!needs_earlier(use), "one needs the result of another");
        });
        earlier_results.insert(next.results.begin(), next.results.end());
        for (const Statement* guard = &next; guard != loop;
             guard = guard->blocks[1].statements.data())
            is_safe = is_safe & ~guard->condition();
        Substitution renaming;
        if (joined.blocks.empty()) {
            joined = clone(*loop, renaming);
        } else {
            require(append_work(joined, clone(*loop, renaming)),
                    "they differ in shape, or one is a recurrence");
        }
    }
    {
        const analysis::Facts::Scope scope(site.facts);
        site.facts.assume(is_safe);
        require_parallel_throughout({joined, site.facts});
    }
    const std::vector<Statement*> path = path_to(draft, first);
    if (!draft.planning.is_under_a_guard &&
        std::none_of(path.begin(), path.begin() + static_cast<ptrdiff_t>(depth),
                     [](const Statement* around) { return around->no_overlap; })) {
        DependsOn varies(defined_within(joined));
        const Value apart = simplify::no_overlap_test(joined, varies, draft.planning.origins(),
                                                      site.settings, site.context);
        require(static_cast<bool>(apart), "their arrays cannot be told apart ahead of them");
        is_safe = is_safe & apart;
    }
    replace_when(
        site, is_safe, Expected::Usually,
        [&](Builder& build) { return build.append(joined).results; }, count);
}

const Primitive join_primitive("join LOOP to LOOP", join);

}  // namespace

}  // namespace lanefold::schedule
