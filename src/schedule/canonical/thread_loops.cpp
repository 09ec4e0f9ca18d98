// The `thread-loops` pass. It threads the loops that the planner could not: those whose iterations
// the source has promised to be independent, and those that call routines on memory of their own.
// It runs before any plan, since a promise is about the loop as it was written.
//
//     for i @independent:            ->    for piece @threaded @independent:
//         out[place[i]] = f(i)                 for i in the piece: out[place[i]] = f(i)
#include <algorithm>
#include <utility>

#include "analysis/reuse.h"
#include "schedule/passes.h"
#include "schedule/summary/freedom.h"
#include "schedule/threads.h"
#include "simplify/overlap.h"

namespace lanefold::schedule {
namespace {

using namespace ir;

constexpr double cycles_of_a_call = 1000;
constexpr int64_t chunks_of_unknown_work = 32;

// As `total[label[i]] += x[i]` does. Such a promise is seldom true, and private copies need none.
bool meets_in_sums_alone(Summary& summary) {
    const Statement& loop = summary.loop;
    DependsOn is_local(defined_within(loop));
    DependsOn is_own(loop.index());
    ValueMap<const Statement*> loads;
    walk(loop.body(), [&](const Statement& inner) {
        if (inner.is(Kind::For) && is_local(inner.begin())) is_own.add(inner.index());
        if (inner.is(Kind::Load)) loads[inner.results[0]] = &inner;
    });
    const auto is_shared_sum = [&](const Statement& store) {
        const auto is_old = [&](Value term) {
            return loads.contains(term) && analysis::same_place(*loads[term], store);
        };
        const Value sum = store.stored();
        return (sum.is(Op::Add) || sum.is(Op::Sub) || sum.is(Op::Fma)) &&
               std::ranges::any_of(sum.operands(), is_old) && !is_local(store.array()) &&
               std::ranges::none_of(store.subscripts(), std::ref(is_own));
    };
    return loop.no_overlap &&
           std::ranges::all_of(summary.dependences().carried(true), [&](const auto& conflict) {
               return is_shared_sum(conflict.first->is(Kind::Store) ? *conflict.first
                                                                    : *conflict.second);
           });
}

// Its calls are all that makes it serial, and they see only what their iteration has allocated.
bool calls_on_its_own_memory(const Statement& loop) {
    ValueSet own;
    bool has_call = false;
    bool holds = true;
    walk(loop.body(), [&](const Statement& inner) {
        if (inner.is(Kind::Allocate)) own.insert(inner.results[0]);
        if (inner.is(Kind::Store)) holds &= owner_of(address_of(inner.array())) == 0;
        if (!inner.is(Kind::Call)) return;
        has_call = true;
        holds &=
            inner.callee == Callee::Routine && std::ranges::all_of(inner.operands, [&](Value word) {
                return !word.type().is_pointer() || own.contains(root_of(word));
            });
    });
    return has_call && holds;
}

bool has_unknown_work(const Statement& loop) {
    Work work(loop.index().context(), loop);
    bool found = false;
    walk(loop.body(), [&](const Statement& inner) {
        found |= inner.is(Kind::Call) || (inner.is_loop() && !work.has_fixed_range(inner));
    });
    return found;
}

class Threader {
public:
    Threader(Kernel& kernel, const target::Settings& settings)
        : kernel_(kernel), context_(*kernel.context), settings_(settings), origins_(kernel) {}

    void run(Block& block) {
        Builder build(context_, block);
        for (Statement& statement : std::exchange(block.statements, {})) {
            const bool is_promised = std::exchange(statement.independent, false);
            if (const Value is_safe = when_safe(statement, is_promised)) {
                thread(build, statement, is_safe, is_promised);
                continue;
            }
            for (size_t side = 0; side < statement.blocks.size(); ++side) {
                const analysis::Facts::Scope scope(facts_);
                facts_.enter(statement, side);
                run(statement.blocks[side]);
            }
            facts_.pass(statement);
            block.statements.push_back(std::move(statement));
        }
    }

private:
    // Null if the loop is left to the planner.
    Value when_safe(const Statement& loop, bool is_promised) {
        if (!loop.is(Kind::For) || loop.plain || loop.step().as_integer() != 1 ||
            !settings_.machine.has_threads || exits_early(loop) ||
            !(is_promised || (loop.serial && calls_on_its_own_memory(loop))))
            return {};
        Summary summary(loop, facts_);
        if (!has_divisible_results(summary, settings_)) return {};
        if (!is_promised) return when_apart(loop);
        const bool is_planned = !loop.serial && !loop.derived &&
                                (summary.is_parallel() || meets_in_sums_alone(summary));
        return is_planned ? Value() : context_.boolean(true);
    }

    Value when_apart(Statement loop) {
        loop.serial = false;
        loop.no_overlap = true;
        if (!Summary(loop, facts_).is_parallel()) return {};
        DependsOn varies(defined_within(loop));
        return simplify::no_overlap_test(loop, varies, origins_, settings_, context_);
    }

    void thread(Builder& build, Statement& loop, Value is_safe, bool is_promised) {
        context_.position = loop.position;
        walk(loop.body(), [](Statement& inner) { inner.independent = false; });
        const Model model(settings_);
        Value cycles = cycles_of(loop, {});
        if (contains(loop.body(), Kind::Call))
            cycles = cycles + cast(Scalar::F32, trips_of(loop)) * cycles_of_a_call;
        if (is_promised && has_unknown_work(loop))
            cycles = maximum(cycles, chunks_of_unknown_work * model.cycles_per_chunk());
        const Threading threading{.cycles = select(is_safe, cycles, 0.0),
                                  .reductions = analysis::find_reductions(loop)};
        std::vector<Statement>& statements = build.block().statements;
        const size_t first = statements.size();
        const Values results = build_threaded(
            build, loop, threading, model, [&](Value begin, Value end, const Values& initial) {
                return copy_over(build, loop, begin, end, initial);
            });
        for (Statement& pieces : std::span(statements).subspan(first)) {
            if (!pieces.marks.threaded) continue;
            pieces.serial = loop.serial;
            pieces.independent = is_promised;
        }
        // The loop that merges the pieces takes the place of the old one.
        if (!results.empty()) statements.back().results = loop.results;
        kernel_.remarks.push_back({loop.position, is_promised ? "threaded, as `prange` promises"
                                                              : "threaded, with its calls"});
    }

    Kernel& kernel_;
    Context& context_;
    const target::Settings& settings_;
    simplify::Origins origins_;
    analysis::Facts facts_;
};

}  // namespace

void thread_loops(Kernel& kernel, const target::Settings& settings) {
    bool has_work = false;
    walk(kernel.body, [&](const Statement& loop) { has_work |= loop.independent || loop.serial; });
    if (has_work) Threader(kernel, settings).run(kernel.body);
}

}  // namespace lanefold::schedule
