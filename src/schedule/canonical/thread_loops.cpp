// The `thread-loops` pass. It threads the loops that the planner could not: those whose iterations
// the source has promised to be independent, and those whose iterations call routines on
// memory of their own, or pass it from step to step, as a growing list does.
// It runs before any plan, since a promise is about the loop as it was written.
//
//     for i @independent:            ->    for piece @threaded @independent:
//         out[place[i]] = f(i)                 for i in the piece: out[place[i]] = f(i)
#include <algorithm>
#include <utility>

#include "analysis/reuse.h"
#include "schedule/passes.h"
#include "schedule/rewrite.h"
#include "schedule/summary/freedom.h"
#include "schedule/threads.h"
#include "simplify/overlap.h"

namespace lanefold::schedule {
namespace {

using namespace ir;

constexpr double cycles_of_a_call = 1000;
constexpr int64_t chunks_of_unknown_work = 32;
constexpr int64_t fewest_trips = 16;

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

// The memory that one iteration of a loop allocates, and that no other can reach.
class OwnMemory {
public:
    OwnMemory(const Statement& loop, const simplify::Origins& origins)
        : origins_(origins), locals_(defined_within(loop)) {}

    bool holds(Value address) const {
        return std::ranges::all_of(origins_.sources_of(address), [&](Value source) {
            return origins_.is_allocation(source) && locals_.contains(source);
        });
    }

    // Whether calls are all that makes the loop serial, and they see no other memory.
    bool is_all_that_calls_see(const Statement& loop) const {
        const auto is_own = [&](Value word) { return !word.type().is_pointer() || holds(word); };
        bool has_call = false;
        bool is_all = true;
        walk(loop.body(), [&](const Statement& inner) {
            if (inner.is(Kind::Store)) is_all &= owner_of(address_of(inner.array())) == 0;
            if (!inner.is(Kind::Call)) return;
            has_call = true;
            is_all &=
                inner.callee == Callee::Routine && std::ranges::all_of(inner.operands, is_own);
        });
        return has_call && is_all;
    }

    // Leaves what one iteration can see of another.
    void drop_stores(Block& block) const {
        std::erase_if(block.statements, [&](const Statement& store) {
            return store.is(Kind::Store) && holds(address_of(store.array()));
        });
        for (Statement& statement : block.statements) {
            for (Block& inner : statement.blocks) drop_stores(inner);
        }
    }

private:
    const simplify::Origins& origins_;
    ValueSet locals_;
};

bool yields_a_pointer(const Statement& statement) {
    return std::ranges::any_of(statement.results, [](Value x) { return x.type().is_pointer(); });
}

// The guard cannot tell such memory apart, so the planner sees dependences everywhere.
bool merges_its_allocations(const Statement& loop) {
    bool has_merge = false;
    walk(loop.body(), [&](const Statement& inner) {
        has_merge |= !inner.blocks.empty() && yields_a_pointer(inner);
    });
    return has_merge && !loop.no_overlap && contains(loop.body(), Kind::Allocate);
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
                context_.position = statement.position;
                if (is_promised || statement.serial) {
                    thread(build, statement, is_safe, is_promised);
                } else {
                    thread_unless_short(build, statement, is_safe);
                }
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
            !settings_.machine.has_threads || exits_early(loop))
            return {};
        if (!is_promised && (yields_a_pointer(loop) ||
                             !(loop.serial ? OwnMemory(loop, origins_).is_all_that_calls_see(loop)
                                           : merges_its_allocations(loop))))
            return {};
        Summary summary(loop, facts_);
        if (!has_divisible_results(summary, settings_)) return {};
        if (!is_promised) return when_apart(loop);
        const bool is_planned = !loop.serial && !loop.derived &&
                                (summary.is_parallel() || meets_in_sums_alone(summary));
        return is_planned ? Value() : context_.boolean(true);
    }

    Value when_apart(Statement loop) {
        OwnMemory(loop, origins_).drop_stores(loop.body());
        loop.serial = false;
        loop.no_overlap = true;
        const auto is_false = [&](const analysis::Conflict& conflict) {
            return origins_.are_apart(address_of(conflict.first->array()),
                                      address_of(conflict.second->array()), settings_.may_overlap);
        };
        if (!std::ranges::all_of(Summary(loop, facts_).dependences().carried(true), is_false))
            return {};
        DependsOn varies(defined_within(loop));
        return simplify::no_overlap_test(loop, varies, origins_, settings_, context_);
    }

    // A short loop leaves the threads to the loops inside it.
    void thread_unless_short(Builder& build, const Statement& loop, Value is_safe) {
        const int64_t fewest = Model(settings_).least(fewest_trips);
        build_versions(build, loop, is_safe & (trips_of(loop) >= fewest), [&] {
            Substitution fresh;
            Statement copy = clone(loop, fresh);
            thread(build, copy, context_.boolean(true), false);
            return copy.results;
        });
        build.last().results = loop.results;
    }

    void thread(Builder& build, Statement& loop, Value is_safe, bool is_promised) {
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
        kernel_.remarks.push_back(
            {loop.position, is_promised   ? "threaded, as `prange` promises"
                            : loop.serial ? "threaded, with its calls"
                                          : "threaded, each iteration with memory of its own"});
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
    walk(kernel.body, [&](const Statement& loop) {
        has_work |=
            loop.independent || loop.serial || (!loop.blocks.empty() && yields_a_pointer(loop));
    });
    if (has_work) Threader(kernel, settings).run(kernel.body);
}

}  // namespace lanefold::schedule
