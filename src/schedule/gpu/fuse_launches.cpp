// The `fuse-launches` pass. It needs guarded nests, and saves launches and passes over memory:
//
//     for i in range(n): v[i] += f[i]          if ~(m == n and the guards hold and ...) @rare
//     check m == n or n == 1             ->        the statements as they were
//     for i in range(m): x[i] += v[i]          else
//                                                  for i in range(n): v[i] += f[i]; x[i] += v[i]
//
// The CPU's `join` needs nests that touch and have the same bounds. A launch costs enough to test
// more at run time: the checks between the nests, and that their ranges are equal.
#include <algorithm>
#include <utility>

#include "schedule/bands.h"
#include "schedule/gpu/band.h"
#include "schedule/gpu/passes.h"
#include "simplify/overlap.h"
#include "simplify/preconditions.h"

namespace lanefold::schedule::gpu {
namespace {

using namespace ir;

// Beyond these a thread's registers cost more than a launch does.
constexpr int most_operations_to_fuse = 128;
constexpr size_t most_arrays = 12;

std::vector<Statement*> loops_of_nest(Statement& nest) {
    std::vector<Statement*> levels{&nest};
    while (!is_innermost(*levels.back())) {
        std::vector<Statement>& body = levels.back()->body().statements;
        if (body.size() != 1 || !is_counted(body[0])) return {};
        levels.push_back(body.data());
    }
    return levels;
}

ValueSet memory_of(const Statement& nest) {
    ValueSet roots;
    walk(nest.body(), [&](const Statement& access) {
        if (access.is_access()) roots.insert(root_of(address_of(access.array())));
    });
    return roots;
}

// Some nests as one, which may stand for them where the condition holds.
struct Fused {
    Statement nest;
    Value holds;
};

class Fuser {
public:
    Fuser(Kernel& kernel, const target::Settings& settings)
        : kernel_(kernel), context_(*kernel.context), settings_(settings), origins_(kernel) {}

    void run(Block& block, bool is_under_a_guard) {
        for (size_t at = 0; at < block.statements.size(); ++at) {
            context_.position = block.statements[at].position;
            if (const size_t count = fuse_from(block, at, is_under_a_guard); count > 0) {
                for (size_t k = 1; k < count; ++k) facts_.pass(block.statements[at++]);
            } else {
                descend(block.statements[at], is_under_a_guard);
            }
            facts_.pass(block.statements[at]);
        }
    }

private:
    // The loops inside one that threads share out are no launches.
    void descend(Statement& statement, bool is_under_a_guard) {
        if (statement.is_loop()) {
            int nests = 0;
            walk(statement.body(), [&](const Statement& inner) {
                nests += is_counted(inner) && is_innermost(inner);
            });
            if (nests < 2 || (is_counted(statement) && is_parallel(statement))) return;
        }
        for (size_t k = statement.first_hot_block(); k < statement.blocks.size(); ++k) {
            const analysis::Facts::Scope scope(facts_);
            facts_.enter(statement, k);
            if (!statement.is(Kind::Try))
                run(statement.blocks[k], is_under_a_guard || statement.no_overlap);
        }
    }

    bool is_parallel(const Statement& loop) {
        return obstacle_in_accumulators(loop, settings_).empty() &&
               Summary(loop, facts_).is_parallel();
    }

    // A nest that reads across its rows has plans of its own.
    std::optional<Fused> alone(const Statement& statement) const {
        const Statement* loop = guarded_loop(statement);
        if (loop == nullptr || contains(loop->body(), Kind::Exit) ||
            contains(loop->body(), Kind::Allocate))
            return std::nullopt;
        Substitution fresh;
        Fused fused{clone(*loop, fresh), context_.boolean(true)};
        const std::vector<Statement*> levels = loops_of_nest(fused.nest);
        if (levels.empty() || (levels.size() > 1 && spread(fused.nest, *levels.back()) > 0))
            return std::nullopt;
        for (const Statement* guard = &statement; guard != loop;
             guard = guard->blocks[1].statements.data())
            fused.holds = fused.holds & ~guard->condition();
        return fused;
    }

    static std::optional<Fused> joined(Fused a, Fused b) {
        const std::vector<Statement*> into = loops_of_nest(a.nest);
        const std::vector<Statement*> from = loops_of_nest(b.nest);
        if (into.size() != from.size()) return std::nullopt;
        ValueSet memory = memory_of(a.nest);
        bool shares_memory = false;
        for (Value root : memory_of(b.nest)) shares_memory |= !memory.insert(root).second;

        Substitution same_indices;
        for (size_t k = 0; k < into.size(); ++k)
            same_indices.set(from[k]->index(), into[k]->index());
        same_indices.apply(b.nest);
        DependsOn is_local(defined_within(a.nest));
        const auto append = [](auto& to, const auto& more) {
            to.insert(to.end(), more.begin(), more.end());
        };
        for (size_t k = 0; k < into.size(); ++k) {
            if (!into[k]->begin().is(from[k]->begin())) return std::nullopt;
            if (!into[k]->end().is(from[k]->end())) {
                const Value same = eq(into[k]->end(), from[k]->end());
                if (!shares_memory || is_local(same) || simplify::typical(same).is_false())
                    return std::nullopt;
                a.holds = a.holds & same;
            }
            append(into[k]->operands, from[k]->initial());
            append(into[k]->body().arguments, from[k]->accumulators());
            append(into[k]->body().yields, from[k]->body().yields);
            append(into[k]->results, from[k]->results);
        }
        append(into.back()->body().statements, from.back()->body().statements);
        a.holds = a.holds & b.holds;
        if (memory.size() > most_arrays ||
            count_operations(a.nest.body()) > most_operations_to_fuse)
            return std::nullopt;
        return a;
    }

    // No iteration may touch what another writes. Gives what that rests on, or null.
    Value legality_of(Fused& fused, bool is_under_a_guard) {
        const analysis::Facts::Scope scope(facts_);
        facts_.assume(fused.holds);
        for (const Statement* level : loops_of_nest(fused.nest)) {
            if (!is_parallel(*level)) return {};
            facts_.enter(*level, 0);
        }
        if (is_under_a_guard) return fused.holds;
        DependsOn varies(defined_within(fused.nest));
        const Value apart =
            simplify::no_overlap_test(fused.nest, varies, origins_, settings_, context_);
        return apart ? fused.holds & apart : Value();
    }

    // Replaces the longest run that starts there. Gives the number of statements in its place.
    size_t fuse_from(Block& block, size_t first, bool is_under_a_guard) {
        const std::vector<Statement>& statements = block.statements;
        std::optional<Fused> fused = alone(statements[first]);
        if (!fused) return 0;
        ValueSet results(statements[first].results.begin(), statements[first].results.end());
        Value checks = context_.boolean(true);
        Value holds;
        size_t end = first;
        for (size_t at = first + 1; at < statements.size(); ++at) {
            const Statement& next = statements[at];
            DependsOn needs_a_result(results);
            bool must_wait = false;
            for_each_use(next, [&](Value use) { must_wait |= needs_a_result(use); });
            if (must_wait) break;
            if (next.is(Kind::Check)) checks = checks & next.condition();
            if (is_preamble(next)) continue;

            std::optional<Fused> more = alone(next);
            if (more) more = joined(*fused, *std::move(more));
            if (more) more->holds = more->holds & checks;
            const Value legality = more ? legality_of(*more, is_under_a_guard) : Value();
            if (!legality || simplify::typical(legality).is_false()) break;
            kernel_.remarks.push_back(
                {next.position,
                 "in one launch with the loop before it, unless their ranges differ "
                 "or their arrays overlap"});
            results.insert(next.results.begin(), next.results.end());
            fused = std::move(more);
            holds = legality;
            end = at + 1;
        }
        return holds ? replace(block, first, end, std::move(fused->nest), holds) : 0;
    }

    // Allocations move ahead. One that a failed check would have kept from running is empty.
    size_t replace(Block& block, size_t first, size_t end, Statement nest, Value holds) {
        std::vector<Statement> made;
        Statement choice{Kind::If, {~holds}, {}, {Block{}, Block{}}, nest.position, /*rare=*/true};
        Value is_reached = context_.boolean(true);
        Substitution fresh;
        for (Statement& statement : std::span(block.statements).subspan(first, end - first)) {
            if (statement.is(Kind::Allocate)) {
                statement.operands[0] = select(is_reached, statement.operands[0], 0);
                made.push_back(std::move(statement));
                continue;
            }
            if (statement.is(Kind::Check)) is_reached = is_reached & statement.condition();
            choice.blocks[0].statements.push_back(clone(statement, fresh));
            std::ranges::copy(statement.results, std::back_inserter(choice.results));
        }
        choice.blocks[0].yields = fresh(choice.results);
        choice.blocks[1].yields = nest.results;
        choice.blocks[1].statements.push_back(std::move(nest));
        made.push_back(std::move(choice));

        const auto start = block.statements.begin() + static_cast<ptrdiff_t>(first);
        block.statements.insert(
            block.statements.erase(start, start + static_cast<ptrdiff_t>(end - first)),
            made.begin(), made.end());
        return made.size();
    }

    Kernel& kernel_;
    Context& context_;
    const target::Settings& settings_;
    simplify::Origins origins_;
    analysis::Facts facts_;
};

}  // namespace

void fuse_launches(Kernel& kernel, const target::Settings& settings) {
    Fuser(kernel, settings).run(kernel.body, false);
}

}  // namespace lanefold::schedule::gpu
