#include "derive/checkpoints.h"

#include <algorithm>
#include <cstdlib>
#include <utility>

#include "support/environment.h"

namespace lanefold::derive {
namespace {

using namespace ir;
using Family = Pointers::Family;

constexpr int64_t bytes_of_an_unknown_array = 4096;

const Statement* allocation_of(Value pointer, const Block& body) {
    const auto found = std::ranges::find_if(body.statements, [&](const Statement& statement) {
        return statement.is(Kind::Allocate) && statement.results[0].is(pointer);
    });
    return found == body.statements.end() ? nullptr : &*found;
}

size_t place_among(std::span<const Value> values, Value wanted) {
    return std::ranges::find_if(values, [&](Value value) { return value.is(wanted); }) -
           values.begin();
}

// The arrays that an iteration makes and the tapes keep alive, as large as in the first one.
Value bytes_passed_on(const Statement& loop) {
    Value bytes = loop.index().context().i64(0);
    if (std::ranges::none_of(loop.results, [](Value v) { return v.type().is_pointer(); }))
        return bytes;
    Substitution at_first;
    at_first.set(loop.index(), loop.begin());
    at_first.set(loop.accumulators(), loop.initial());
    DependsOn varies(defined_within(loop));
    for (const Statement& statement : loop.body().statements) {
        if (!statement.is(Kind::Allocate)) continue;
        const Value size = at_first(statement.operands[0]);
        bytes = varies(size) ? bytes + bytes_of_an_unknown_array : bytes + maximum(size, 0);
    }
    return bytes;
}

class Segments {
public:
    Segments(Sweeps& sweeps, const State& state)
        : sweeps_(sweeps),
          state_(state),
          loop_(sweeps.forward),
          context_(loop_.index().context()) {}

    void run_forward(Builder& build) {
        allocate(build);
        const auto save = [&](Value segment, const Values& now) {
            for (size_t k = 0; k < now.size(); ++k) build.store(saved_[k], {segment}, now[k]);
        };
        Values initial(loop_.initial().begin(), loop_.initial().end());
        const auto all_but_the_last = [&] {
            const Values after = build.loop(
                context_.i64(0), count_ - 1, initial, [&](Value segment, const Values& before) {
                    copy_state(build, segment, true);
                    save(segment, before);
                    return append(build, sweeps_.untaped, segment, before);
                });
            build.last().derived = true;
            save(count_ - 1, after);
            return after;
        };
        build.branch(1 < count_, all_but_the_last, [&] { return initial; });
        build.last().rare = true;
        std::ranges::transform(loop_.results, build.last().results.begin(), fresh_like);
        append(build, loop_, count_ - 1, Values(build.last().results));
        build.last().results = loop_.results;
    }

    void run_backward(Builder& build) {
        const Statement& backward = sweeps_.backward;
        const Value spare = count_ - 1;  // the last segment needs no copy, so its place is free
        when(build, 1 < count_, [&] { copy_state(build, spare, true); });
        const Values initial(backward.initial().begin(), backward.initial().end());
        build.loop(context_.i64(0), count_, initial, [&](Value done, const Values& before) {
            const Value segment = count_ - 1 - done;
            when(build, 0 < done, [&] { run_again(build, segment); });
            return append(build, backward, segment, before);
        });
        build.last().results = backward.results;
        build.last().derived = true;
        when(build, 1 < count_, [&] { copy_state(build, spare, false); });
    }

private:
    // With n steps that tape b bytes each and a state of s, segments of sqrt(n s / b) need least.
    void allocate(Builder& build) {
        const auto real = [](Value integer) { return cast(Scalar::F64, integer); };
        const Value passed_on = bytes_passed_on(loop_);
        Value state_bytes = passed_on + 8 * (std::ssize(loop_.results) + 1);
        for (const Value array : state_.arrays) state_bytes = state_bytes + bytes_in(array);
        const Value trips = trips_of(loop_);
        const Value each = real(maximum(sweeps_.bytes_per_iteration + passed_on, 1));
        const Value best =
            cast(Scalar::I64, minimum(sqrt(real(trips) * real(state_bytes) / each), real(trips)));
        length_ = maximum(select(real(trips) * each <= tape_budget(), trips, best), 1);
        count_ = ceildiv(trips, length_);
        for (Statement& tape : sweeps_.tapes) {
            Substitution sized;
            sized.set(sweeps_.capacity, length_);
            sized.apply(build.append(std::move(tape)));
        }
        for (const Value result : loop_.results) {
            const bool is_traced = result.type().is_pointer();
            const Value address = build.allocate(count_ * result.type().bytes(), is_traced);
            build.last().traced = is_traced;
            saved_.push_back(row_major_array(result.type().scalar, address, Values{count_}));
        }
        for (const Value array : state_.arrays) {
            Values extents{select(1 < count_, count_, 0)};
            extend(extents, extents_of(array));
            const Value shape = row_major_array(array.type().scalar, array[0], extents);
            copies_.push_back(with_address(shape, build.allocate(bytes_in(shape))));
        }
    }

    static void when(Builder& build, Value condition, const std::function<void()>& fill) {
        build.branch(condition,
                     [&] {
                         fill();
                         return Values{};
                     },
                     {});
        build.last().rare = true;  // a short loop then compiles none of it
    }

    // The last segment is a full one, since it is the one that runs only once.
    Values append(Builder& build, const Statement& loop, Value segment, const Values& initial) {
        const Value last = loop_.end() - (count_ - 1 - segment) * length_;
        const Value first = maximum(last - length_, loop_.begin());
        Substitution names;
        names.set(sweeps_.capacity, length_);
        names.set(sweeps_.first, first);
        names.set(sweeps_.last, last);
        Statement part = clone(loop, names);
        part.operands = {first, last, loop.step()};
        extend(part.operands, initial);
        return build.append(std::move(part)).results;
    }

    void copy_state(Builder& build, Value segment, bool saves) {
        for (size_t k = 0; k < copies_.size(); ++k) {
            const Value array = state_.arrays[k];
            for_each_element(build, extents_of(array), [&](const Values& at) {
                Values in_copy{segment};
                extend(in_copy, at);
                if (saves) build.store(copies_[k], in_copy, build.load(array, at));
                if (!saves) build.store(array, at, build.load(copies_[k], in_copy));
            });
        }
    }

    // The second run makes its own arrays, so the last of them take over what the later segments
    // have added to the shadows of the first run's.
    void run_again(Builder& build, Value segment) {
        copy_state(build, segment, false);
        Statement loop = loop_;
        silence(loop.body());
        erase_statements(loop.body(), [&](const Statement& store) {
            return store.is(Kind::Store) && state_.unread.contains(base_of(store));
        });
        Values initial;
        for (size_t k = 0; k < saved_.size(); ++k)
            initial.push_back(build.load(saved_[k], {segment}));
        std::map<size_t, Value> sizes;
        for (const auto& [k, element] : state_.shadows) sizes[k] = context_.variable(Scalar::I64);
        for (const auto& [k, size] : sizes) {
            const Value next = loop_.body().yields[k];
            const Statement* made = allocation_of(next, loop_.body());
            const auto older = sizes.find(place_among(loop_.accumulators(), next));
            initial.push_back(context_.i64(0));
            carry(loop, size, initial.back(),
                  made                   ? made->operands[0]
                  : older != sizes.end() ? older->second
                                         : initial.back());
        }
        const Values results = append(build, loop, segment, initial);
        size_t size = saved_.size();
        for (const auto& [k, element] : state_.shadows) {
            const Value bytes = results[size++];
            copy_elements(build, flat_array(element, build.load(saved_[k], {segment + 1}), bytes),
                          flat_array(element, results[k], bytes));
        }
    }

    Sweeps& sweeps_;
    const State& state_;
    const Statement& loop_;
    Context& context_;
    Value length_;
    Value count_;
    Values saved_;   // for each accumulator
    Values copies_;  // for each array of the state
};

}  // namespace

double tape_budget() {
    constexpr double usual = 16 << 20;
    const std::string given(support::variable("LANEFOLD_TAPE_BYTES"));
    return given.empty() ? usual : std::strtod(given.c_str(), nullptr);
}

State state_of(const Statement& loop, Overwrites& overwrites, Edges& edges,
               const ValueMap<Scalar>& shadows) {
    Pointers& pointers = overwrites.pointers;
    Pointers own(loop.body());
    const ValueSet inner = defined_within(loop);
    State state;
    std::map<Family, std::set<Scalar>> read;
    std::set<Family> changed;
    std::vector<const Statement*> stores;
    const ValueSet used = nodes_used_in(loop.body());
    ValueSet made;
    walk(loop.body(), [&](const Statement& statement) {
        if (statement.is(Kind::Allocate)) made.insert(statement.results[0]);
        if (statement.is(Kind::Call) && !is_surrogate(statement)) {
            const auto is_local = [&](Value pointer) {
                return own[own.family_of(pointer)].is_private();
            };
            if (statement.callee == Callee::Host
                    ? used.contains(statement.results[0])
                    : statement.callee != Callee::Routine ||
                          !std::ranges::all_of(pointers_passed_to(statement), is_local))
                state.obstacle = "it makes a call";
        }
        if (!statement.is_access() || own[own.family_of(statement)].is_private()) return;
        const Family family = pointers.family_of(statement);
        if (statement.is(Kind::Store)) {
            if (!made.contains(base_of(statement))) stores.push_back(&statement);
            return;
        }
        read[family].insert(statement.array().type().scalar);
        if (!overwrites.is_stable(statement.results[0]) && !made.contains(base_of(statement)))
            changed.insert(family);
    });
    for (const Statement* store : stores) {
        const Family family = pointers.family_of(*store);
        if (read.contains(family)) changed.insert(family);
        if (!read.contains(family)) state.unread.insert(base_of(*store));
        if (store->array().type().is_pointer()) state.obstacle = "it links objects";
    }
    for (const Family family : changed) {
        const Pointers::Members members = pointers[family];
        if (members.is_unseen || read.at(family).size() > 1 ||
            read.at(family).contains(Scalar::Pointer))
            state.obstacle = "it changes an object";
        for (const Value given : members.given) {
            if (edges.arrays_at(given).empty()) state.obstacle = "it changes an object";
            extend(state.arrays, Values(edges.arrays_at(given)));
        }
        for (const Value allocation : members.allocations) {
            if (overwrites.is_visible(allocation, loop)) {
                state.arrays.push_back(flat_array(*read.at(family).begin(), allocation,
                                                  overwrites.size_of(allocation)));
            } else if (inner.contains(allocation) || !overwrites.comes_after(allocation, loop)) {
                state.obstacle = "it writes an array that a branch or a loop has chosen";
            }
        }
    }
    for (size_t k = 0; k < loop.results.size(); ++k) {
        const Value next = loop.body().yields[k];
        if (!shadows.contains(loop.accumulators()[k])) continue;
        state.shadows[k] = shadows.at(loop.accumulators()[k]);
        if (DependsOn(inner)(next) && !allocation_of(next, loop.body()) &&
            place_among(loop.accumulators(), next) == loop.results.size())
            state.obstacle = "it passes on a view, or an array that a branch has chosen";
        if (state.shadows[k] == Scalar::Pointer) state.obstacle = "it links objects";
    }
    return state;
}

void run_whole(Sweeps sweeps, Value end, Statements& forward, Builder& back) {
    Substitution range;
    range.set(sweeps.capacity, trips_of(sweeps.forward));
    range.set(sweeps.first, sweeps.forward.begin());
    range.set(sweeps.last, end);
    sweeps.tapes.push_back(std::move(sweeps.forward));
    for (Statement& statement : sweeps.tapes)
        range.apply(forward.emplace_back(std::move(statement)));
    range.apply(back.append(std::move(sweeps.backward)));
}

void run_in_segments(Sweeps sweeps, const State& state, Statements& forward, Builder& back) {
    Block block;
    Builder build(back.context(), block);
    Segments segments(sweeps, state);
    segments.run_forward(build);
    segments.run_backward(back);
    extend(forward, block.statements);
}

}  // namespace lanefold::derive
