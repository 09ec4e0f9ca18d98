#include "derive/loops.h"

#include <algorithm>
#include <utility>

#include "simplify/memory.h"

namespace lanefold::derive {
namespace {

using namespace ir;

bool is_exit(const Statement& statement) { return statement.is(Kind::Exit); }

Values like(std::span<const Value> variables) {
    Values fresh;
    for (const Value variable : variables) fresh.push_back(fresh_like(variable));
    return fresh;
}

// The last statement's results get the promises of the models.
Values promised(Builder& build, std::span<const Value> models) {
    std::ranges::copy(like(models), build.last().results.begin());
    return build.last().results;
}

// One iteration, with branches for its exits. It gives the next accumulators or the results, and
// then whether it left. With `must_leave` it takes its last exit.
Values iteration(Builder& build, const Statement& loop, Substitution& names, bool must_leave,
                 size_t first = 0) {
    const std::span<const Statement> body = loop.body().statements;
    const auto leaving = [&](std::span<const Value> values, bool leaves) {
        Values all = names(values);
        all.push_back(build.context().boolean(leaves));
        return all;
    };
    for (size_t k = first; k < body.size(); ++k) {
        if (!is_exit(body[k])) {
            build.append(clone(body[k], names));
            continue;
        }
        const auto leave = [&] { return leaving(std::span(body[k].operands).subspan(1), true); };
        if (body[k].condition().is_true() ||
            (must_leave && std::ranges::none_of(body.subspan(k + 1), is_exit)))
            return leave();
        build.branch(names(body[k].condition()), leave,
                     [&] { return iteration(build, loop, names, must_leave, k + 1); });
        return promised(build, loop.results);
    }
    return leaving(loop.body().yields, false);
}

class Straightener {
public:
    Straightener(const Statement& loop, Builder& build)
        : loop_(loop), build_(build), zero_(build.context().i64(0)) {}

    Values run(const ValueSet& changing, const std::shared_ptr<Context>& context) {
        const Values initial(loop_.initial().begin(), loop_.initial().end());
        if (!exits_early(loop_)) return whole_iterations(trips(), initial);
        const auto is_certain = [](const Statement& s) {
            return is_exit(s) && s.condition().is_true();
        };
        if (std::ranges::any_of(loop_.body().statements, is_certain))
            return last_iteration(zero_, initial);
        for (const bool keeps_all_checks : {true, false}) {
            if (const Value count = counted(changing, keeps_all_checks, context))
                return last_iteration(count, whole_iterations(count, initial));
        }
        build_.loop(zero_, trips(), initial, [&](Value number, const Values& before) {
            Substitution names = names_at(number, before);
            Values next = iteration(build_, loop_, names, false);
            const Value leaves = next.back();
            next.pop_back();
            build_.exit_if(leaves, next);
            return next;
        });
        return with_promises();
    }

private:
    Value trips() const {
        if (loop_.is(Kind::While)) return zero_ + INT64_MAX;
        const Value step = loop_.step();
        if (step.as_integer() == 1) return trips_of(loop_);
        if (step.as_integer() == -1) return maximum(loop_.begin() - loop_.end(), 0);
        if (step.as_integer() > 0) return ceildiv(trips_of(loop_), step);
        return trip_count(loop_.begin(), loop_.end(), step);
    }

    Substitution names_at(Value number, const Values& before) const {
        Substitution names;
        if (loop_.is(Kind::For)) names.set(loop_.index(), loop_.begin() + number * loop_.step());
        names.set(loop_.accumulators(), before);
        return names;
    }

    Values with_promises() {
        Statement& made = build_.last();
        Substitution names;
        for (size_t k = 0; k < loop_.results.size(); ++k) {
            Value& accumulator = made.body().arguments[1 + k];
            // One that also holds what an exit gives keeps only what both promise.
            if (exits_early(made) &&
                loop_.accumulators()[k].promise() != loop_.results[k].promise())
                continue;
            const Value plain = std::exchange(accumulator, fresh_like(loop_.accumulators()[k]));
            names.set(plain, accumulator);
            made.results[k] = fresh_like(accumulator);
        }
        names.apply(made.body());
        return made.results;
    }

    Values whole_iterations(Value count, const Values& initial) {
        build_.loop(zero_, count, initial, [&](Value number, const Values& before) {
            Substitution names = names_at(number, before);
            for (const Statement& statement : loop_.body().statements) {
                if (!is_exit(statement)) build_.append(clone(statement, names));
            }
            return names(loop_.body().yields);
        });
        return with_promises();
    }

    Values last_iteration(Value number, const Values& before) {
        const auto leave = [&] {
            Substitution names = names_at(number, before);
            Values results = iteration(build_, loop_, names, true);
            results.pop_back();
            return results;
        };
        if (loop_.is(Kind::While)) return leave();
        build_.branch(number < trips(), leave, [&] { return before; });
        return promised(build_, loop_.results);
    }

    // The number of whole iterations, by a loop that writes nothing; or null if there can be none.
    // It keeps at least the checks that could end a loop which has no other end.
    Value counted(const ValueSet& changing, bool keeps_all_checks,
                  const std::shared_ptr<Context>& context) {
        Block pass{{}, {loop_}};
        Statement& loop = pass.statements[0];
        const Value number = context->variable(Scalar::I64, "trips", {0, INT64_MAX});
        pass.yields = {carry(loop, number, zero_, number + 1)};
        for (Statement& exit : loop.body().statements) {
            if (is_exit(exit)) exit.operands.back() = number;
        }
        erase_statements(loop.body(), [&](const Statement& part) {
            if (part.is(Kind::Check))
                return !keeps_all_checks && part.error != Error::Index &&
                       part.error != Error::Raised && part.error != Error::Assertion;
            return part.is(Kind::Store) || part.is(Kind::Call) || part.is(Kind::Allocate) ||
                   (part.is(Kind::Load) && changing.contains(part.results[0]));
        });
        prune(pass, context);
        const ValueSet own = defined_within(loop_);
        if (std::ranges::any_of(free_variables(pass), [&](Value v) { return own.contains(v); }))
            return {};
        Substitution names;
        return splice(pass, names, build_.block())[0];
    }

    const Statement& loop_;
    Builder& build_;
    Value zero_;
};

}  // namespace

bool rewrite_loops(
    Kernel& region,
    const std::function<std::optional<Values>(const Statement&, Builder&)>& rewrite) {
    bool has_changed = false;
    Substitution results;
    const std::function<void(Block&)> visit = [&](Block& block) {
        Builder build(*region.context, block);
        for (Statement& statement : std::exchange(block.statements, {})) {
            statement.operands = results(statement.operands);
            for (Block& inner : statement.blocks) visit(inner);
            region.context->position = statement.position;
            const auto made = statement.is_loop() ? rewrite(statement, build) : std::nullopt;
            has_changed |= made.has_value();
            if (made) results.set(statement.results, *made);
            if (!made) block.statements.push_back(std::move(statement));
        }
        block.yields = results(block.yields);
    };
    visit(region.body);
    for (Kernel& function : region.functions) visit(function.body);
    return has_changed;
}

bool is_straight(const Statement& loop) {
    if (!loop.is(Kind::For) || loop.step().as_integer() != 1) return false;
    const Statements& body = loop.body().statements;
    const auto exit = std::ranges::find_if(body, is_exit);
    return exit == body.end() ||
           (exit + 1 == body.end() &&
            simplify::same_values(std::span(exit->operands).subspan(1), loop.body().yields));
}

bool straighten_loops(Kernel& region, const Activity& activity, Overwrites& overwrites) {
    // Copies have new variables, so all that is asked about the old ones is asked first. A mark in
    // `number` travels with a loop, or with a load that so many loops around it may change.
    const auto mark = [&](Statement& loop) {
        const bool is_whole =
            loop.is(Kind::For) && loop.step().as_integer() == 1 && !exits_early(loop);
        if (!loop.is_loop() || is_whole || !activity.is_active(loop)) return;
        loop.number = 1;
        const ValueSet own = defined_within(loop);
        walk(loop.body(), [&](Statement& load) {
            if (load.is(Kind::Load) && exits_early(loop))
                load.number |= !base_of(load).is(Op::Table) &&
                               (DependsOn(own)(base_of(load)) || overwrites.may_write(loop, load));
        });
    };
    const auto for_each_statement = [&](const std::function<void(Statement&)>& visit) {
        walk(region.body, visit);
        for (Kernel& function : region.functions) walk(function.body, visit);
    };
    for_each_statement(mark);
    const bool has_changed = rewrite_loops(region, [&](const Statement& loop, Builder& build) {
        ValueSet changing;
        walk(loop.body(), [&](const Statement& load) {
            if (load.is(Kind::Load) && load.number) changing.insert(load.results[0]);
        });
        return loop.number ? std::optional(Straightener(loop, build).run(changing, region.context))
                           : std::nullopt;
    });
    for_each_statement([](Statement& statement) {
        if (!statement.is(Kind::Call)) statement.number = 0;
    });
    return has_changed;
}

}  // namespace lanefold::derive
