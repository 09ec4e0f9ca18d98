#include "derive/overwrites.h"

#include <algorithm>
#include <ranges>

#include "analysis/polynomial.h"
#include "derive/derive.h"

namespace lanefold::derive {

using namespace ir;
using analysis::Polynomial;

bool tells_apart(Value subscript, Value index, DependsOn& is_inner) {
    const Polynomial sum = Polynomial::of(subscript);
    for (const int64_t step : {1, -1}) {
        const Values rest = (sum - Polynomial::of(index) * step).atoms();
        if (std::ranges::none_of(rest, std::ref(is_inner))) return true;
    }
    return false;
}

Overwrites::Overwrites(const Kernel& region) : pointers(region.body, &region.functions) {
    Place place{0, -1};
    number(region.body, place);
    for (const Kernel& function : region.functions) {
        ++place.function;
        number(function.body, place);
    }
    for (const auto& [load, unused] : places_) {
        if (!load->is(Kind::Load)) continue;
        const Touch read = touch_of(*load);
        if (std::ranges::none_of(writes_, [&](const Touch& write) {
                // A pointer that is older than an allocation may lead to its previous life.
                const bool meets_later = write.family == read.family &&
                                         owner_of(write.address) == owner_of(read.address) &&
                                         !allocations_.contains(base_of(write.address)) &&
                                         definitions_.contains(base_of(write.address));
                return (meets_later || may_alias(write, read)) && may_follow(write, read);
            }))
            stable_.insert(load->results[0]);
    }
}

void Overwrites::number(const Block& block, Place& place) {
    for (const Statement& statement : block.statements) {
        ++place.time;
        places_[&statement] = place;
        if (statement.is(Kind::Allocate))
            allocations_[statement.results[0]] = {place, statement.operands[0]};
        const auto define = [&](std::span<const Value> variables) {
            for (const Value variable : variables) {
                if (variable.type().is_pointer()) definitions_[variable] = place;
            }
        };
        if (statement.is_loop()) define(statement.accumulators());
        extend(writes_, writes_of(statement));
        for (size_t k = 0; k < statement.blocks.size(); ++k) {
            place.path.push_back({&statement, k});
            number(statement.blocks[k], place);
            place.path.pop_back();
        }
        define(statement.results);
    }
}

Overwrites::Touch Overwrites::touch_of(const Statement& access) {
    return {&access, access.array()[0], pointers.family_of(access)};
}

std::vector<Overwrites::Touch> Overwrites::writes_of(const Statement& statement) {
    if (statement.is(Kind::Store)) return {touch_of(statement)};
    std::vector<Touch> writes;
    if (!statement.is(Kind::Call) || is_function_call(statement)) return writes;
    for (const Value pointer : pointers_passed_to(statement)) {
        if (statement.callee != Callee::Host)
            writes.push_back({&statement, pointer, pointers.family_of(pointer)});
    }
    return writes;
}

bool Overwrites::may_alias(const Touch& a, const Touch& b) {
    if (owner_of(a.address) != owner_of(b.address)) return false;
    const Value first = base_of(a.address);
    const Value second = base_of(b.address);
    if (first.is(second)) return true;
    if (first.is(Op::Table) || second.is(Op::Table)) return false;
    // A pointer that is older than an allocation does not lead into it.
    const auto is_newer = [&](Value fresh, Value other) {
        const auto made = allocations_.find(fresh);
        if (made == allocations_.end() || !other.is(Op::Variable)) return false;
        const auto defined = definitions_.find(other);
        if (defined == definitions_.end()) return made->second.place.function < 0;
        return allocations_.contains(other) ||
               (defined->second.function == made->second.place.function &&
                defined->second.time < made->second.place.time);
    };
    const int function = places_.at(a.statement).function;
    const bool is_one_frame = function == places_.at(b.statement).function && function < 0;
    if (is_one_frame && (is_newer(first, second) || is_newer(second, first))) return false;
    if (allocations_.contains(first) && allocations_.contains(second)) return false;
    const auto is_given = [&](Value base) {
        return base.is(Op::Variable) && !definitions_.contains(base) && is_one_frame;
    };
    const bool is_object = owner_of(a.address) != 0;
    if (is_given(first) && is_given(second)) return is_object;
    if (a.family == b.family) return true;
    const Pointers::Members& one = pointers[a.family];
    const Pointers::Members& other = pointers[b.family];
    const bool are_outside =
        (one.is_unseen || !one.given.empty()) && (other.is_unseen || !other.given.empty());
    return are_outside && (is_object || one.is_unseen || other.is_unseen);
}

bool Overwrites::may_follow(const Touch& write, const Touch& other) const {
    const Place& writing = places_.at(write.statement);
    const Place& reading = places_.at(other.statement);
    const auto made = allocations_.find(base_of(write.address));
    const bool is_fresh = made != allocations_.end();
    if (writing.function != reading.function) return true;
    if (writing.function >= 0 && !(is_fresh && base_of(other.address).is(made->first))) return true;
    // Each run of an allocation starts afresh, so the loops around it do not count.
    size_t depth = 0;
    for (; depth < std::min(writing.path.size(), reading.path.size()); ++depth) {
        if (writing.path[depth].owner != reading.path[depth].owner) break;
        if (writing.path[depth].block != reading.path[depth].block) return false;
        if (writing.path[depth].owner->is_loop() &&
            !(is_fresh && depth < made->second.place.path.size()))
            return true;
    }
    return writing.time > reading.time;
}

bool Overwrites::is_first_write(const Statement& store) {
    const auto made = allocations_.find(base_of(store));
    if (made == allocations_.end() || !store.array()[0].is(made->first)) return false;
    const Touch own = touch_of(store);
    for (const Touch& write : writes_) {
        // The question is whether this store may follow the other.
        if (write.statement != &store && may_alias(write, own) && may_follow(own, write))
            return false;
    }
    const std::vector<Step>& path = places_.at(&store).path;
    for (size_t depth = made->second.place.path.size(); depth < path.size(); ++depth) {
        const Statement& loop = *path[depth].owner;
        if (!loop.is_loop()) continue;
        DependsOn is_inner(defined_within(loop));
        if (!loop.is(Kind::For) || is_inner(store.array()) ||
            std::ranges::none_of(store.subscripts(), [&](Value subscript) {
                return tells_apart(subscript, loop.index(), is_inner);
            }))
            return false;
    }
    return true;
}

bool Overwrites::is_only_write(const Statement& store) {
    const Touch own = touch_of(store);
    return is_first_write(store) && std::ranges::none_of(writes_, [&](const Touch& write) {
               return write.statement != &store && write.family == own.family;
           });
}

bool Overwrites::are_apart(const Statement& loop,
                           const std::function<Use(const Statement&)>& use_of) {
    DependsOn is_inner(defined_within(loop));
    Pointers own(loop.body());
    std::vector<std::pair<Touch, Use>> touches;
    bool calls = false;
    walk(loop.body(), [&](const Statement& statement) {
        calls |= is_function_call(statement);
        if (!statement.is_access() || use_of(statement) == Use::None) return;
        if (!own[own.family_of(statement)].is_private())
            touches.emplace_back(touch_of(statement), use_of(statement));
    });
    for (const auto& [write, use] : touches) {
        const Statement& store = *write.statement;
        if (!store.is(Kind::Store)) continue;
        if (is_inner(base_of(store))) return false;
        std::vector<size_t> axes;
        for (size_t axis = 0; axis < store.subscripts().size() && !is_inner(store.array());
             ++axis) {
            if (tells_apart(store.subscripts()[axis], loop.index(), is_inner)) axes.push_back(axis);
        }
        for (const auto& [other, other_use] : touches) {
            if ((use == Use::Adds && other_use == Use::Adds) || !may_alias(write, other)) continue;
            std::erase_if(axes, [&](size_t axis) {
                return !other.statement->array().is(store.array()) ||
                       !other.statement->subscripts()[axis].is(store.subscripts()[axis]);
            });
            if (axes.empty()) return false;
        }
    }
    return !calls;
}

bool Overwrites::may_write(const Statement& statement, const Statement& load) {
    bool found = false;
    walk_from(statement, [&](const Statement& part) {
        found |= is_function_call(part);
        for (const Touch& write : writes_of(part)) found |= may_alias(write, touch_of(load));
    });
    return found;
}

int Overwrites::loops_that_spare(const Statement& load) {
    const std::vector<Step>& path = places_.at(&load).path;
    int count = 0;
    for (const Step& step : path | std::views::reverse) {
        if (!step.owner->is_loop()) continue;
        if (may_write(*step.owner, load) || DependsOn(defined_within(*step.owner))(base_of(load)))
            break;
        ++count;
    }
    return count;
}

bool Overwrites::is_visible(Value allocation, const Statement& from) const {
    const Place& made = allocations_.at(allocation).place;
    const Place& here = places_.at(&from);
    return made.function == here.function && made.time < here.time &&
           made.path.size() <= here.path.size() &&
           std::equal(made.path.begin(), made.path.end(), here.path.begin());
}

bool Overwrites::comes_after(Value allocation, const Statement& statement) const {
    const Place& here = places_.at(&statement);
    return allocations_.at(allocation).place.time > here.time &&
           allocations_.at(allocation).place.function == here.function &&
           std::ranges::none_of(here.path, [](const Step& step) { return step.owner->is_loop(); });
}

}  // namespace lanefold::derive
