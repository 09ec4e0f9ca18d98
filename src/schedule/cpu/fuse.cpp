// Neighbouring nests over one range that share an array become one, and so one pass over memory.
// Each came with a guard of its own. The fused nest needs them all, and that no array of one nest
// overlaps an array of another; otherwise they run as they stand.
#include <algorithm>

#include "analysis/dependence.h"
#include "analysis/reduction.h"
#include "schedule/passes.h"
#include "schedule/rewrite.h"
#include "simplify/overlap.h"

namespace lanefold::schedule {
namespace {

using namespace ir;

constexpr size_t most_nests = 8;

// The loop that a statement is, or that it runs when its guard holds. Else null.
const Statement* fast_loop(const Statement& statement) {
    const Statement* loop = &statement;
    while (loop->rare && loop->blocks[1].statements.size() == 1) {
        const Values& yields = loop->blocks[1].yields;
        loop = loop->blocks[1].statements.data();
        if (!std::equal(yields.begin(), yields.end(), loop->results.begin(), loop->results.end(),
                        std::equal_to<Value>()))
            return nullptr;
    }
    return is_counted(*loop) && loop->no_overlap && loop->marks == Marks{} && !may_raise(*loop)
               ? loop
               : nullptr;
}

bool share_an_array(const Statement& a, const Statement& b) {
    ValueSet arrays;
    walk(a.body(), [&](const Statement& access) {
        if (access.is_access()) arrays.insert(access.array());
    });
    bool is_shared = false;
    walk(b.body(), [&](const Statement& access) {
        is_shared |= access.is_access() && arrays.contains(access.array());
    });
    return is_shared;
}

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

bool is_parallel_throughout(const Statement& nest, analysis::Facts& facts) {
    if (!analysis::Dependences(nest, facts).carried().empty()) return false;
    if (is_innermost(nest)) return true;
    const analysis::Facts::Scope scope(facts);
    facts.enter(nest);
    return is_parallel_throughout(nest.body().statements[0], facts);
}

class Fuser {
public:
    Fuser(Kernel& kernel, const target::Settings& settings)
        : kernel_(kernel), settings_(settings), origins_(kernel) {}

    // `is_apart`: an enclosing loop already rules out overlap.
    void run(Block& block, bool is_apart) {
        for (size_t place = 0; place < block.statements.size(); ++place) {
            if (!fuse_from(block, place, is_apart)) descend(block.statements[place], is_apart);
            facts_.pass(block.statements[place]);
        }
    }

private:
    struct Fusion {
        Statement loop;
        Value is_safe;
        size_t count;
    };

    void descend(Statement& statement, bool is_apart) {
        for (size_t side = statement.first_hot_block(); side < statement.blocks.size(); ++side) {
            const analysis::Facts::Scope scope(facts_);
            facts_.enter(statement, side);
            run(statement.blocks[side], is_apart || statement.no_overlap);
        }
    }

    Fusion longest_fusion(std::span<const Statement> statements, bool is_apart) {
        Fusion best{{}, {}, 0};
        Value guards = kernel_.context->boolean(true);
        ValueSet earlier_results;
        for (const Statement& next : statements.first(std::min(statements.size(), most_nests))) {
            const Statement* loop = fast_loop(next);
            if (loop == nullptr || has_deep_reuse(*loop)) break;
            DependsOn needs_earlier(earlier_results);
            bool is_waiting = false;
            for_each_use(next, [&](Value use) { is_waiting |= needs_earlier(use); });
            earlier_results.insert(next.results.begin(), next.results.end());
            for (const Statement* guard = &next; guard != loop;
                 guard = guard->blocks[1].statements.data())
                guards = guards & ~guard->condition();
            Substitution renaming;
            Statement fused = best.count == 0 ? clone(*loop, renaming) : best.loop;
            Value is_safe = guards;
            if (best.count > 0) {
                if (is_waiting || !share_an_array(fused, *loop) ||
                    !append_work(fused, clone(*loop, renaming)))
                    break;
                DependsOn varies(defined_within(fused));
                const Value apart = is_apart
                                        ? guards
                                        : simplify::no_overlap_test(fused, varies, origins_,
                                                                    settings_, *kernel_.context);
                const analysis::Facts::Scope scope(facts_);
                facts_.assume(guards);
                if (!apart || !is_parallel_throughout(fused, facts_)) break;
                is_safe = guards & apart;
            }
            best = {std::move(fused), is_safe, best.count + 1};
        }
        return best;
    }

    bool fuse_from(Block& block, size_t place, bool is_apart) {
        auto& statements = block.statements;
        if (place + 1 == statements.size() || fast_loop(statements[place + 1]) == nullptr)
            return false;
        Fusion fusion = longest_fusion(std::span(statements).subspan(place), is_apart);
        if (fusion.count < 2) return false;

        const auto first = statements.begin() + place;
        const auto end = first + fusion.count;
        Statement choice{Kind::If,
                         {~fusion.is_safe},
                         {},
                         {{}, {{}, {fusion.loop}, fusion.loop.results}},
                         first->position,
                         true};
        Substitution renaming;
        for (auto nest = first; nest != end; ++nest) {
            choice.results.insert(choice.results.end(), nest->results.begin(), nest->results.end());
            choice.blocks[0].statements.push_back(clone(*nest, renaming));
            if (nest != first)
                kernel_.remarks.push_back(
                    {fast_loop(*nest)->position,
                     "fused with the loop on line " + std::to_string(fusion.loop.position.line)});
        }
        choice.blocks[0].yields = renaming(choice.results);
        *first = std::move(choice);
        statements.erase(first + 1, end);
        return true;
    }

    Kernel& kernel_;
    const target::Settings& settings_;
    simplify::Origins origins_;
    analysis::Facts facts_;
};

}  // namespace

void fuse(Kernel& kernel, const target::Settings& settings) {
    Fuser(kernel, settings).run(kernel.body, false);
}

}  // namespace lanefold::schedule
