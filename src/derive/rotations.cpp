// Loops that pass arrays from step to step.
#include <algorithm>

#include "derive/loops.h"

namespace lanefold::derive {
namespace {

using namespace ir;

constexpr size_t longest_rotation = 4;

// Which accumulators are back in their places after so many steps.
std::vector<bool> returning(const Statement& loop, size_t steps) {
    const auto accumulators = loop.accumulators();
    std::vector<bool> returns;
    for (size_t first = 0; first < accumulators.size(); ++first) {
        size_t at = first;
        for (size_t step = 0; step < steps && at < accumulators.size(); ++step) {
            const auto is_next = [&](Value other) { return other.is(loop.body().yields[at]); };
            at = std::ranges::find_if(accumulators, is_next) - accumulators.begin();
        }
        returns.push_back(at == first);
    }
    return returns;
}

Values in_rounds(const Statement& loop, int64_t period, Builder& build) {
    const std::vector<bool> returns = returning(loop, period);
    // The accumulators that return are known at every step, so they are not carried.
    std::vector<Values> places{{loop.initial().begin(), loop.initial().end()}};
    for (int64_t step = 1; step < period; ++step) {
        Substitution names;
        names.set(loop.accumulators(), places.back());
        Values next = places.back();
        for (size_t k = 0; k < next.size(); ++k) {
            if (returns[k]) next[k] = names(loop.body().yields[k]);
        }
        places.push_back(std::move(next));
    }
    const auto run_step = [&](Value round, int64_t step, Values before) {
        for (size_t k = 0; k < before.size(); ++k) {
            if (returns[k]) before[k] = places[step][k];
        }
        Substitution names;
        names.set(loop.index(), loop.begin() + round * period + step);
        names.set(loop.accumulators(), before);
        Values after = splice(loop.body(), names, build.block());
        for (size_t k = 0; k < after.size(); ++k) {
            if (returns[k]) after[k] = places[0][k];
        }
        return after;
    };
    const Value rounds = floordiv(trips_of(loop), period);
    Values state = build.loop(zero_like(rounds), rounds, places[0], [&](Value round, Values now) {
        for (int64_t step = 0; step < period; ++step) now = run_step(round, step, now);
        return now;
    });
    const Value left = mod(trips_of(loop), period);
    for (int64_t step = 0; step + 1 < period; ++step) {
        state = build.branch(
            step < left, [&] { return run_step(rounds, step, state); }, [&] { return state; });
        build.last().rare = true;
    }
    for (size_t k = 0; k < state.size(); ++k) {
        for (int64_t step = 0; step < period && returns[k]; ++step)
            state[k] = step == 0 ? places[0][k] : select(eq(left, step), places[step][k], state[k]);
    }
    return state;
}

// An accumulator that takes the array which its step has made, or that of a newer accumulator.
struct Passed {
    size_t place;
    size_t age;  // in steps
    Value bytes;
    Scalar element;
};

std::optional<Scalar> element_in(const Block& body, Value pointer) {
    std::set<Scalar> elements;
    walk(body, [&](const Statement& access) {
        if (access.is_access() && base_of(access).is(pointer))
            elements.insert(access.array().type().scalar);
    });
    return elements.size() == 1 ? std::optional(*elements.begin()) : std::nullopt;
}

// The oldest first; or none, unless all the loop's pointers are such and each has its own array.
std::vector<Passed> arrays_passed_in(const Statement& loop) {
    const Block& body = loop.body();
    const auto accumulators = loop.accumulators();
    DependsOn varies(defined_within(loop));
    std::vector<Passed> all;
    ValueSet taken;
    for (size_t place = 0; place < accumulators.size(); ++place) {
        if (!accumulators[place].type().is_pointer()) continue;
        Value from = body.yields[place];
        if (!taken.insert(from).second) return {};
        const auto is_source = [&](Value other) { return other.is(from); };
        size_t age = 1;
        for (; age < longest_rotation && std::ranges::any_of(accumulators, is_source); ++age)
            from =
                body.yields[std::ranges::find_if(accumulators, is_source) - accumulators.begin()];
        const auto made = std::ranges::find_if(body.statements, [&](const Statement& statement) {
            return statement.is(Kind::Allocate) && is_source(statement.results[0]);
        });
        const std::optional<Scalar> element = element_in(body, from);
        if (made == body.statements.end() || varies(made->operands[0]) || !element) return {};
        all.push_back({place, age, made->operands[0], *element});
    }
    std::ranges::sort(all, [](const Passed& a, const Passed& b) {
        return std::pair(b.age, a.place) < std::pair(a.age, b.place);
    });
    return all;
}

// The first steps run as they were written, until each accumulator has an array that they made.
Values in_place(const Statement& loop, const std::vector<Passed>& arrays, size_t done,
                const Values& state, Builder& build) {
    const auto run_step = [&](Value index, const Values& before) {
        Substitution names;
        names.set(loop.index(), index);
        names.set(loop.accumulators(), before);
        return splice(loop.body(), names, build.block());
    };
    const Value next = loop.begin() + done;
    if (done < arrays[0].age)
        return build.branch(
            next < loop.end(),
            [&] { return in_place(loop, arrays, done + 1, run_step(next, state), build); },
            [&] { return state; });
    const auto with_arrays = [&](Values values) {
        for (const Passed& array : arrays) values[array.place] = state[array.place];
        return values;
    };
    return with_arrays(build.loop(next, loop.end(), state, [&](Value index, const Values& before) {
        const Values after = run_step(index, with_arrays(before));
        for (const auto& [place, age, bytes, element] : arrays)
            copy_elements(build, flat_array(element, after[place], bytes),
                          flat_array(element, state[place], bytes));
        return with_arrays(after);
    }));
}

}  // namespace

bool unrotate_loops(Kernel& region) {
    return rewrite_loops(
        region, [](const Statement& loop, Builder& build) -> std::optional<Values> {
            if (!loop.is(Kind::For) || loop.step().as_integer() != 1 || exits_early(loop))
                return {};
            for (size_t period = 1; period <= longest_rotation; ++period) {
                const std::vector<bool> returns = returning(loop, period);
                bool all_return = true;
                for (size_t k = 0; k < returns.size(); ++k)
                    all_return &= returns[k] || !loop.results[k].type().is_pointer();
                if (all_return)
                    return period == 1 ? std::nullopt
                                       : std::optional(in_rounds(loop, int64_t(period), build));
            }
            return {};
        });
}

bool settle_arrays(Kernel& region) {
    return rewrite_loops(
        region, [](const Statement& loop, Builder& build) -> std::optional<Values> {
            if (!is_straight(loop) || exits_early(loop)) return {};
            const std::vector<Passed> arrays = arrays_passed_in(loop);
            if (arrays.empty()) return {};
            return in_place(loop, arrays, 0, {loop.initial().begin(), loop.initial().end()}, build);
        });
}

}  // namespace lanefold::derive
