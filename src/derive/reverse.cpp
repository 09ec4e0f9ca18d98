#include "derive/reverse.h"

#include <fmt/core.h>

#include <algorithm>
#include <ranges>
#include <stdexcept>
#include <utility>

#include "derive/additions.h"
#include "derive/checkpoints.h"
#include "derive/loops.h"
#include "derive/rules.h"
#include "derive/scope.h"
#include "derive/updates.h"

namespace lanefold::derive {
namespace {

using namespace ir;

class Reversal {
public:
    Reversal(Kernel& region, const Activity& activity, Tangents& shadows, Edges& edges,
             Setting setting)
        : region_(region),
          context_(*region.context),
          activity_(activity),
          shadows_(shadows),
          edges_(edges),
          is_nested_(setting.is_nested),
          memory_(setting.memory),
          overwrites_(region),
          updates_(region),
          tapes_(region, setting.memory == Memory::Heap) {
        const auto survey = [&](const Statement& statement) {
            if (statement.is(Kind::Store) && activity.is_active(statement.array()) &&
                overwrites_.is_first_write(statement))
                first_writes_.insert(&statement);
            if (first_writes_.contains(&statement) && overwrites_.is_only_write(statement))
                written_once_.insert(statement.array());
            if (statement.is(Kind::Load) && activity.is_active(statement.array()))
                free_loops_[&statement] = overwrites_.loops_that_spare(statement);
        };
        walk(region.body, survey);
        for (const Kernel& function : region.functions) walk(function.body, survey);
        int next = static_cast<int>(region.functions.size());
        for (const Kernel& function : region.functions) {
            const int number = static_cast<int>(signatures_.size());
            signatures_.push_back({function.body.arguments, function.body.yields,
                                   activity.is_active_function(number) ? next++ : -1});
        }
    }

    Values run(const Values& floats) {
        const Value output = region_.body.yields[0];
        Block back;
        Adjoints adjoints = reverse(region_.body, {context_.real(output.type(), 1)}, back, true);
        extend(region_.body.statements, back.statements);
        std::vector<Kernel> reversed;
        is_in_segments_ = true;  // the state of a function's loop may be any caller's
        for (size_t number = 0; number < signatures_.size(); ++number) {
            if (signatures_[number].reverse >= 0) reversed.push_back(reverse_function(number));
        }
        extend(region_.functions, reversed);
        Values derivatives;
        for (const Value input : floats) derivatives.push_back(or_zero(adjoints[input], input));
        return derivatives;
    }

private:
    static Value or_zero(Value adjoint, Value like) { return adjoint ? adjoint : zero_like(like); }

    // `seeds` are the adjoints of the first yields. The forward block gains what it must keep.
    Adjoints reverse(Block& forward, const Values& seeds, Block& back, bool is_outermost = false) {
        Scope scope(forward, activity_, is_nested_);
        for (size_t k = 0; k < seeds.size(); ++k) scope.add(forward.yields[k], seeds[k]);
        Builder build(context_, back);
        std::vector<Statements> parts(forward.statements.size());
        for (size_t k = parts.size(); k-- > 0;) {
            Statement& statement = forward.statements[k];
            scope.reach_statement(k);
            context_.position = statement.position;
            const bool is_active = activity_.is_active(statement);
            if (is_active && statement.is_loop()) {
                reverse_loop(statement, scope, parts[k], build);
                continue;
            }
            if (is_active && statement.is(Kind::If))
                reverse_branch(statement, scope, parts[k], build);
            if (is_active && statement.is(Kind::Load)) reverse_load(statement, scope, build);
            if (is_active && statement.is(Kind::Store)) reverse_store(statement, scope, build);
            if (is_active && is_function_call(statement)) reverse_call(statement, scope, build);
            if (is_surrogate(statement) && scope.of(statement.results[0])) {
                for (const auto& [operand, slope] : partials_of(statement))
                    scope.add(operand,
                              times_given_slope(scope.of(statement.results[0]), slope, is_nested_));
            }
            parts[k].push_back(std::move(statement));
        }
        forward.statements.clear();
        for (Statements& part : parts) extend(forward.statements, part);
        return scope.finish(is_outermost);
    }

    void reverse_load(const Statement& load, Scope& scope, Builder& build) {
        const Value adjoint = scope.of(load.results[0]);
        if (!adjoint) return;
        scope.add(load.fallback(), select(load.gate(), 0, adjoint));
        if (!activity_.is_active(load.array())) return;
        add_to_element(build, shadows_.of(load.array()),
                       {load.subscripts().begin(), load.subscripts().end()}, adjoint, load.gate(),
                       free_loops_.at(&load));
    }

    // The old element is gone, so nothing before the store may see this derivative.
    void reverse_store(const Statement& store, Scope& scope, Builder& build) {
        const Value shadow = shadows_.of(store.array());
        const Values at(store.subscripts().begin(), store.subscripts().end());
        const Value adjoint = build.load(shadow, at, store.gate());
        if (const auto* terms = updates_.terms_added_by(store)) {
            for (const auto& [term, is_subtracted] : *terms)
                scope.add(term, is_subtracted ? -adjoint : adjoint);
            return;
        }
        if (!first_writes_.contains(&store))
            build.store(shadow, at, zero_like(adjoint), store.gate());
        scope.add(store.stored(), adjoint);
    }

    void reverse_branch(Statement& branch, Scope& scope, Statements& before, Builder& build) {
        Values seeds;
        for (const Value result : branch.results) seeds.push_back(scope.of(result));
        Statement back{Kind::If,           {branch.condition()}, {},
                       {Block{}, Block{}}, branch.position,      branch.rare};
        std::array<Adjoints, 2> arms;
        for (size_t side = 0; side < 2; ++side)
            arms[side] = reverse(branch.blocks[side], seeds, back.blocks[side]);
        Adjoints all = arms[0];
        all.insert(arms[1].begin(), arms[1].end());
        for (auto [value, adjoint] : all) {
            const bool is_shared =
                arms[0][value].is(arms[1][value]) &&
                std::ranges::any_of(seeds, [&](Value seed) { return seed.is(adjoint); });
            for (size_t side = 0; side < 2 && !is_shared; ++side)
                back.blocks[side].yields.push_back(or_zero(arms[side][value], value));
            scope.add(value, is_shared
                                 ? adjoint
                                 : back.results.emplace_back(context_.variable(value.type())));
        }
        context_.position = branch.position;
        for (size_t side = 0; side < 2; ++side) {
            replay(branch.blocks[side], back.blocks[side], Replay::Loads, overwrites_,
                   region_.context);
            tapes_.keep_from_arm(branch, side, back.blocks[side], before);
        }
        build.append(std::move(back));
    }

    bool passes_nothing_in_memory(const Statement& loop) {
        using Use = Overwrites::Use;
        return overwrites_.are_apart(loop, [&](const Statement& access) {
            if (!activity_.is_active(access.array())) return Use::None;
            if (access.is(Kind::Store))
                return updates_.terms_added_by(access) ? Use::Adds : Use::Any;
            return updates_.only_feeds_an_update(access.results[0]) ? Use::None : Use::Any;
        });
    }

    // Keeping the sum of an inner loop is cheap if the program itself keeps as much.
    Replay depth_for(const Block& body) const {
        const auto has_every_index = [&](const Statement& store) {
            return store.is(Kind::Store) && std::ranges::all_of(loops_, [&](const Statement* loop) {
                       return std::ranges::any_of(store.subscripts(), DependsOn(loop->index()));
                   });
        };
        return loops_.size() == 1 || std::ranges::any_of(body.statements, has_every_index)
                   ? Replay::Arrays
                   : Replay::Loops;
    }

    void reverse_loop(Statement& loop, Scope& scope, Statements& forward, Builder& build) {
        if (!is_straight(loop)) throw std::logic_error("a loop was not made ready for reversal");
        const bool is_apart = passes_nothing_in_memory(loop);
        const bool may_segment =
            !is_in_segments_ && (loops_.empty() || (!is_apart && has_loops(loop.body())));
        State state =
            may_segment ? state_of(loop, overwrites_, edges_, shadows_.elements()) : State();
        if (memory_ == Memory::Workspace) state.obstacle = "a C header cannot state a square root";
        const bool was_in_segments =
            std::exchange(is_in_segments_, is_in_segments_ || (may_segment && !is_apart));
        loops_.push_back(&loop);
        const Replay depth = depth_for(loop.body());

        Sweeps sweeps{.first = context_.variable(Scalar::I64),
                      .last = context_.variable(Scalar::I64),
                      .capacity = context_.variable(Scalar::I64)};
        if (may_segment) sweeps.untaped = loop;
        Statement& back = sweeps.backward;
        back = {Kind::For,
                {sweeps.first, sweeps.last, loop.step()},
                {},
                {{{fresh_like(loop.index())}}},
                loop.position};
        Values seeds;
        for (size_t k = 0; k < loop.results.size(); ++k) {
            const bool is_active =
                activity_.is_active(loop.results[k]) || activity_.is_active(loop.accumulators()[k]);
            seeds.push_back(is_active ? context_.variable(loop.results[k].type()) : Value());
        }
        Adjoints adjoints = reverse(loop.body(), seeds, back.body());
        loops_.pop_back();
        is_in_segments_ = was_in_segments;
        context_.position = loop.position;

        // The adjoint of a sum stays as it is, so nothing orders the iterations.
        back.unordered = is_apart;
        Substitution unchanged;
        for (size_t k = 0; k < seeds.size(); ++k) {
            if (!seeds[k]) continue;
            const Value after = or_zero(scope.of(loop.results[k]), seeds[k]);
            const Value next = or_zero(adjoints[loop.accumulators()[k]], seeds[k]);
            adjoints.erase(loop.accumulators()[k]);
            if (next.is(seeds[k])) unchanged.set(next, after);
            back.unordered &= next.is(seeds[k]);
            scope.add(loop.initial()[k],
                      next.is(seeds[k]) ? after : carry(back, seeds[k], after, next));
        }
        for (const auto& [value, adjoint] : adjoints) {
            const Value sum = context_.variable(value.type());
            scope.add(value, carry(back, sum, zero_like(value), sum + adjoint));
        }
        unchanged.apply(back.body());

        Value end = loop.end();
        if (exits_early(loop)) {
            end = carry(loop, context_.variable(Scalar::I64), loop.begin(), loop.index() + 1);
            state.obstacle = "its end depends on what it writes";
        }
        read_back_results(loop, written_once_, back.body());
        replay(loop.body(), back.body(), depth, overwrites_, region_.context);
        sweeps.forward = std::move(loop);
        tapes_.keep_from_loop(sweeps);
        Substitution index;
        index.set(sweeps.forward.index(),
                  back.unordered ? back.index() : sweeps.first + sweeps.last - 1 - back.index());
        index.apply(back.body());

        const bool is_long = may_segment && !back.unordered && sweeps.bytes_per_iteration;
        if (is_long)
            region_.remarks.push_back(
                {back.position,
                 state.obstacle.empty()
                     ? fmt::format(
                           "past {:g} MiB it stores by segments, from checkpoints, and runs twice",
                           tape_budget() / (1 << 20))
                     : "not checkpointed, since " + state.obstacle});
        if (is_long && state.obstacle.empty())
            return run_in_segments(std::move(sweeps), state, forward, build);
        run_whole(std::move(sweeps), end, forward, build);
    }

    void reverse_call(Statement& call, Scope& scope, Builder& build) {
        const Signature& callee = signatures_[call.number];
        if (callee.reverse < 0) return;
        Statement back{.kind = Kind::Call, .number = callee.reverse};
        for (size_t k = 0; k < callee.yields.size(); ++k) {
            if (activity_.is_active(callee.yields[k]))
                back.operands.push_back(or_zero(scope.of(call.results[k]), call.results[k]));
        }
        back.operands.push_back(
            call.results.emplace_back(context_.variable(Scalar::Pointer, "record")));
        for (size_t k = 0; k < callee.arguments.size(); ++k) {
            if (activity_.is_active(callee.arguments[k]))
                scope.add(call.operands[k],
                          back.results.emplace_back(context_.variable(call.operands[k].type())));
        }
        build.append(std::move(back));
    }

    Kernel reverse_function(size_t number) {
        Kernel& function = region_.functions[number];
        Kernel back{region_.context, function.name + "_reversed"};
        Values seeds;
        for (const Value yield : function.body.yields) {
            seeds.push_back(activity_.is_active(yield)
                                ? back.body.arguments.emplace_back(context_.variable(yield.type()))
                                : Value());
        }
        Adjoints adjoints = reverse(function.body, seeds, back.body, true);
        for (const Value argument : function.body.arguments) {
            if (activity_.is_active(argument))
                back.body.yields.push_back(or_zero(adjoints[argument], argument));
        }
        replay(function.body, back.body, Replay::Loads, overwrites_, region_.context);
        tapes_.keep_from_function(function, back.body);
        return back;
    }

    struct Signature {
        Values arguments;
        Values yields;
        int reverse;  // the number of that function, or -1
    };

    Kernel& region_;
    Context& context_;
    const Activity& activity_;
    Tangents& shadows_;
    Edges& edges_;
    bool is_nested_;
    Memory memory_;
    Overwrites overwrites_;
    Updates updates_;
    Tapes tapes_;
    std::set<const Statement*> first_writes_;
    ValueSet written_once_;                       // arrays
    std::map<const Statement*, int> free_loops_;  // of each load: see additions.h
    std::vector<Signature> signatures_;
    std::vector<const Statement*> loops_;  // those that are open
    bool is_in_segments_ = false;
};

}  // namespace

Values add_reverse_sweep(Kernel& region, const Values& floats, const Activity& activity,
                         Tangents& shadows, Edges& edges, Setting setting) {
    return Reversal(region, activity, shadows, edges, setting).run(floats);
}

}  // namespace lanefold::derive
