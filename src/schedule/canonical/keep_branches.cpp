// The `keep-branches` pass. The simplifier turns branches into gates and selects, and then mixes
// their conditions, which suits lanes and cannot be undone. So before it runs, this tries it on a
// copy of each loop. If that shows a recurrence or a scatter, branches with work in them stay.
#include "schedule/canonical/keep_branches.h"

#include <algorithm>

#include "schedule/cpu/cost.h"
#include "schedule/rewrite.h"
#include "simplify/simplifier.h"

namespace lanefold::schedule {
namespace {

using namespace ir;

constexpr double longest_select = 4;  // cycles through an arm that may as well always run
constexpr size_t most_statements_tried = 400;

void for_each_own_branch(Block& block, const std::function<void(Statement&)>& visit) {
    for (Statement& statement : block.statements) {
        if (!statement.is(Kind::If)) continue;
        for (Block& arm : statement.blocks) for_each_own_branch(arm, visit);
        if (!statement.rare) visit(statement);
    }
}

class Keeper {
public:
    Keeper(const Kernel& kernel, const target::Settings& settings)
        : kernel_(kernel), settings_(settings) {}

    void visit(Statement& loop) const {
        std::vector<Statement*> branches;
        for_each_own_branch(loop.body(), [&](Statement& branch) {
            if (has_work(branch)) branches.push_back(&branch);
        });
        if (branches.empty() || !stays_scalar(loop)) return;
        for (Statement* branch : branches) branch->serial = true;
    }

private:
    bool has_work(const Statement& branch) const {
        const auto is_idle = [](const Statement& it) {
            return it.is(Kind::Load) || it.is(Kind::Check) || it.is(Kind::If);
        };
        const auto ends_in_store = [](const Block& arm) {
            return !arm.statements.empty() && arm.statements.back().is(Kind::Store);
        };
        // One store at the end of each arm is mostly one store of a select.
        int statements = std::ranges::all_of(branch.blocks, ends_in_store) ? -2 : 0;
        for (const Block& arm : branch.blocks)
            walk(arm, [&](const Statement& it) { statements += !is_idle(it); });
        return statements > 0 || std::ranges::any_of(branch.blocks, [&](const Block& arm) {
                   return is_slow(arm, branch.condition().id());
               });
    }

    // Nodes are numbered as they are made, so those of an arm come after its condition.
    bool is_slow(const Block& arm, uint32_t condition) const {
        ValueMap<double> latencies;
        const auto is_done = [&](Value node) {
            return latencies.contains(node) ||
                   ((node.id() <= condition || node.operands().empty() || is_excess(node.op())) &&
                    latencies.emplace(node, 0).second);
        };
        bool found = false;
        const auto add = [&](Value node) {
            double before = 0;
            for (Value operand : node.operands()) before = std::max(before, latencies.at(operand));
            // What a test waits for is off the path from step to step.
            const double own =
                is_comparison(node.op()) ? 0 : price_of(node, settings_.machine).latency;
            found |= (latencies[node] = before + own) > longest_select;
        };
        for (Value yield : arm.yields) post_order(yield, is_done, add);
        walk(arm, [&](const Statement& inner) {
            if (inner.is(Kind::Store)) post_order(inner.stored(), is_done, add);
            for (const Block& block : inner.blocks) {
                for (Value yield : block.yields) post_order(yield, is_done, add);
            }
        });
        return found;
    }

    bool stays_scalar(const Statement& loop) const {
        size_t size = 0;
        walk(loop.body(), [&](const Statement&) { ++size; });
        if (!is_counted(loop) || size > most_statements_tried)
            return loop.is(Kind::While) || loop.serial;
        if (is_innermost(loop) && stores_at_loaded_places(loop)) return true;
        return !loop.results.empty() && has_a_recurrence(loop);
    }

    // With Python's ints taken to fit, as `fit-ints` will take them.
    bool has_a_recurrence(const Statement& loop) const {
        Kernel trial;
        trial.context = kernel_.context;
        Substitution narrow;
        ValueSet nodes;
        for_each_use(loop, [&](Value use) { collect(use, nodes); });
        for (Value node : nodes) {
            if (is_excess(node.op())) narrow.set(node, kernel_.context->i64(0));
        }
        Statement& copy = trial.body.statements.emplace_back(clone(loop, narrow));
        for (size_t k = 0; k < copy.results.size(); ++k) {
            if (!copy.accumulators()[k].promise().is_excess)
                trial.body.yields.push_back(copy.results[k]);
        }
        walk(trial.body, [](Statement& inner) { inner.serial &= inner.is_loop(); });
        simplify::Trace trace;
        for (int sweep = 0; sweep < 2; ++sweep) {
            simplify::Simplifier(trial, settings_, trace, analysis::Facts::Effort::Quick).sweep();
            simplify::remove_dead_code(trial, trace);
        }
        return std::ranges::any_of(trial.body.statements, [](const Statement& it) {
            return it.is_loop() && !analysis::find_reductions(it).recurrences.empty();
        });
    }

    const Kernel& kernel_;
    const target::Settings& settings_;
};

}  // namespace

void keep_branches(Kernel& kernel, const target::Settings& settings) {
    const Position outer = kernel.context->position;
    const Keeper keeper(kernel, settings);
    walk(kernel.body, [&](Statement& loop) {
        if (loop.is_loop() && !loop.plain) keeper.visit(loop);
    });
    kernel.context->position = outer;
}

}  // namespace lanefold::schedule
