// The `sink-scratch` pass. An array that is allocated once, and that each iteration of a loop fills
// before it reads it, is all that keeps many a loop sequential. Each iteration gets its own:
//
//     t = allocate n                      for i:
//     for i: t[...] = ...; ... t[...]  ->     t = allocate n; t[...] = ...; ... t[...]
#include <algorithm>

#include "schedule/gpu/band.h"
#include "schedule/gpu/passes.h"
#include "schedule/rewrite.h"
#include "simplify/memory.h"

namespace lanefold::schedule::gpu {
namespace {

using namespace ir;

// Follows how much of one array an iteration has written.
class Coverage {
public:
    Coverage(Value array, analysis::Facts& facts) : array_(array), facts_(facts) {}

    // All that lies below `prefix` along the first axis has been written, and so have `stores`.
    bool writes_before_reading(const Block& block, Value prefix,
                               std::vector<const Statement*> stores) {
        const analysis::Facts::Scope scope(facts_);
        for (const Statement& it : block.statements) {
            if (is_own(it) && it.is(Kind::Load) && !is_covered(it, prefix, stores)) return false;
            const bool extends = fills_from(it, prefix);
            for (size_t k = 0; k < it.blocks.size(); ++k) {
                const analysis::Facts::Scope inner(facts_);
                facts_.enter(it, k);
                if (!writes_before_reading(it.blocks[k],
                                           extends ? maximum(prefix, it.index()) : prefix, stores))
                    return false;
            }
            if (extends) prefix = maximum(prefix, it.end());
            if (const Value slab = slab_filled_by(it); slab && facts_.proves(slab <= prefix))
                prefix = maximum(prefix, slab + 1);
            if (is_sure_store(it)) stores.push_back(&it);
            facts_.pass(it);
        }
        return true;
    }

private:
    bool is_own(const Statement& it) const { return it.is_access() && it.array().is(array_); }
    bool is_sure_store(const Statement& it) const {
        return is_own(it) && it.is(Kind::Store) && it.gate().is_true() && !it.atomic;
    }
    static bool runs_whole(const Statement& it) { return is_counted(it) && !exits_early(it); }

    bool is_covered(const Statement& load, Value prefix,
                    const std::vector<const Statement*>& stores) {
        return std::ranges::any_of(stores,
                                   [&](auto* it) { return simplify::same_element(*it, load); }) ||
               facts_.proves(extents_of(array_)[0] <= prefix) ||
               facts_.proves(load.subscripts()[0] < prefix);
    }

    // The first subscript, if the statement stores to all the elements that have it. `loops` are
    // those that have been entered on the way.
    Value slab_filled_by(const Statement& it, std::vector<const Statement*> loops = {}) {
        if (is_sure_store(it) && loops.size() + 1 == rank_of(array_)) {
            for (size_t k = 0; k < loops.size(); ++k) {
                if (!it.subscripts()[k + 1].is(loops[k]->index())) return {};
            }
            const bool moves =
                !loops.empty() && DependsOn(defined_within(*loops[0]))(it.subscripts()[0]);
            return moves ? Value() : it.subscripts()[0];
        }
        if (loops.size() + 1 >= rank_of(array_) || !runs_whole(it) ||
            it.begin().as_integer() != 0 || !it.end().is(extents_of(array_)[loops.size() + 1]))
            return {};
        loops.push_back(&it);
        for (const Statement& inner : it.body().statements) {
            if (const Value slab = slab_filled_by(inner, loops)) return slab;
        }
        return {};
    }

    bool fills_from(const Statement& loop, Value prefix) {
        return runs_whole(loop) &&
               std::ranges::any_of(loop.body().statements,
                                   [&](auto& it) { return slab_filled_by(it).is(loop.index()); }) &&
               facts_.proves(loop.begin() <= prefix);
    }

    Value array_;
    analysis::Facts& facts_;
};

struct Allocation {
    Value pointer;
    Value bytes;
    bool outlives_a_trip = false;  // of a loop that has been entered since
};

template <class Code>
ValueSet nodes_of(const Code& code) {
    ValueSet nodes;
    for_each_use(code, [&](Value use) { collect(use, nodes); });
    return nodes;
}

class Sinker {
public:
    explicit Sinker(const target::Settings& settings) : settings_(settings) {}

    // Nothing outside the block uses what is `around`, unless it runs in the block's place.
    void run(Block& block, std::vector<Allocation> around) {
        const analysis::Facts::Scope scope(facts_);
        const std::vector<ValueSet> uses = uses_in(block, around);
        for (size_t at = 0; at < block.statements.size(); ++at) {
            Statement& it = block.statements[at];
            if (it.is(Kind::Allocate) && !it.traced)
                around.push_back({it.results[0], it.operands[0]});
            std::vector<Allocation> own = around;
            std::erase_if(own, [&](const Allocation& one) {
                const auto uses_it = [&](const ValueSet& used) {
                    return used.contains(one.pointer);
                };
                return !uses_it(uses[at]) || std::ranges::count_if(uses, uses_it) > 1 ||
                       std::ranges::any_of(it.operands, DependsOn(one.pointer));
            });
            if (!it.plain) descend(it, own);
            facts_.pass(it);
        }
        // One that came from further out may have moved further in.
        if (!std::ranges::any_of(block.statements, [&](auto& it) { return is_sunk(it); })) return;
        const ValueSet used = nodes_of(block);
        std::erase_if(block.statements, [&](const Statement& it) {
            return is_sunk(it) && !used.contains(it.results[0]);
        });
    }

private:
    bool is_sunk(const Statement& it) const {
        return it.is(Kind::Allocate) && sunk_.contains(it.results[0]);
    }

    // For each statement, and last for the yields.
    static std::vector<ValueSet> uses_in(const Block& block,
                                         const std::vector<Allocation>& around) {
        if (around.empty() &&
            std::ranges::count(block.statements, Kind::Allocate, &Statement::kind) == 0)
            return {};
        std::vector<ValueSet> uses;
        uses.reserve(block.statements.size() + 1);
        for (const Statement& it : block.statements) uses.push_back(nodes_of(it));
        uses.push_back(nodes_of(Block{.yields = block.yields}));
        return uses;
    }

    void descend(Statement& statement, std::vector<Allocation> own) {
        if (statement.is_loop()) {
            if (!own.empty()) sink_into(statement, own);
            for (Allocation& one : own) one.outlives_a_trip = true;
        }
        for (size_t k = statement.first_hot_block(); k < statement.blocks.size(); ++k) {
            std::vector<Allocation> inner = own;
            if (statement.blocks.size() == 2 && !own.empty()) {
                const ValueSet other = nodes_of(statement.blocks[1 - k]);
                std::erase_if(inner, [&](const Allocation& one) {
                    return other.contains(one.pointer) &&
                           (one.outlives_a_trip || statement.is(Kind::Try));
                });
            }
            const analysis::Facts::Scope scope(facts_);
            facts_.enter(statement, k);
            run(statement.blocks[k], std::move(inner));
        }
    }

    // It must be used through one array, and in no other way.
    bool is_scratch(const Statement& loop, Value pointer) {
        DependsOn is_it(pointer);
        Value array;
        bool is_plain = std::ranges::none_of(loop.body().yields, std::ref(is_it));
        walk(loop.body(), [&](const Statement& it) {
            const bool is_own = it.is_access() && address_of(it.array()).is(pointer);
            if (is_own && !array) array = it.array();
            is_plain &= (!is_own || it.array().is(array)) &&
                        std::none_of(it.operands.begin() + (is_own ? 1 : 0), it.operands.end(),
                                     std::ref(is_it));
            for (const Block& block : it.blocks)
                is_plain &= std::ranges::none_of(block.yields, std::ref(is_it));
        });
        if (!is_plain || !array || rank_of(array) == 0 || DependsOn(defined_within(loop))(array))
            return false;
        const analysis::Facts::Scope scope(facts_);
        facts_.enter(loop);
        return Coverage(array, facts_)
            .writes_before_reading(loop.body(), pointer.context().i64(0), {});
    }

    void sink_into(Statement& loop, const std::vector<Allocation>& own) {
        if (!is_counted(loop) || !loop.no_overlap || exits_early(loop)) return;
        std::vector<Allocation> scratch = own;
        std::erase_if(scratch,
                      [&](const Allocation& one) { return !is_scratch(loop, one.pointer); });
        if (scratch.empty() || !obstacle_in_accumulators(loop, settings_).empty()) return;
        Summary summary(loop, facts_);
        const std::vector<analysis::Conflict> conflicts =
            summary.dependences().carried(/*exhaustive=*/true);
        const auto is_on = [](const analysis::Conflict& conflict, const Allocation& one) {
            return address_of(conflict.first->array()).is(one.pointer);
        };
        for (const analysis::Conflict& conflict : conflicts) {
            if (std::ranges::none_of(scratch, [&](auto& one) { return is_on(conflict, one); }))
                return;
        }
        std::erase_if(scratch, [&](const Allocation& one) {
            return std::ranges::none_of(conflicts, [&](auto& it) { return is_on(it, one); });
        });
        Block allocations;
        Builder build(loop.index().context(), allocations);
        build.context().position = loop.position;
        Substitution own_array;
        for (const Allocation& one : scratch) own_array.set(one.pointer, build.allocate(one.bytes));
        for (const Statement& it : allocations.statements) sunk_.insert(it.results[0]);
        own_array.apply(loop.body());
        auto& body = loop.body().statements;
        body.insert(body.begin(), allocations.statements.begin(), allocations.statements.end());
    }

    const target::Settings& settings_;
    analysis::Facts facts_;
    ValueSet sunk_;
};

}  // namespace

void sink_scratch(Kernel& kernel, const target::Settings& settings) {
    if (contains(kernel.body, Kind::Allocate)) Sinker(settings).run(kernel.body, {});
}

}  // namespace lanefold::schedule::gpu
