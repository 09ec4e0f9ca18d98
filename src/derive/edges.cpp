#include "derive/edges.h"
#include "simplify/memory.h"

#include <algorithm>
#include <utility>

namespace lanefold::derive {
namespace {

using namespace ir;

void add_once(Values& values, Value value) {
    if (std::ranges::none_of(values, [&](Value other) { return other.is(value); }))
        values.push_back(value);
}

// The bytes that an array covers, counted from its base. An empty one covers none.
struct Span {
    Value low;
    Value end;
};

Span span_of(Value array) {
    Value low = array.context().i64(0);
    for (Value at = array[0]; !at.is(base_of(at)); at = at[0]) {
        if (at.is(Op::Offset)) low = low + at[1];
    }
    Value end = low + array.type().bytes();
    Value is_empty = array.context().boolean(false);
    for (size_t axis = 0; axis < rank_of(array); ++axis) {
        const Value reach = (extents_of(array)[axis] - 1) * strides_of(array)[axis];
        low = low + minimum(reach, 0);
        end = end + maximum(reach, 0);
        is_empty = is_empty | (extents_of(array)[axis] <= 0);
    }
    return {select(is_empty, 0, low), select(is_empty, 0, end)};
}

Value overlap(Value a, Value b) {
    const auto [a_low, a_end] = span_of(a);
    const auto [b_low, b_end] = span_of(b);
    const Value gap = cast(Scalar::I64, base_of(b[0])) - cast(Scalar::I64, base_of(a[0]));
    return maximum(a_low, b_low + gap) < minimum(a_end, b_end + gap);
}

// Unless each axis steps over all that those of shorter strides cover.
Value may_overlap_itself(Value array) {
    const auto extents = extents_of(array);
    const auto strides = strides_of(array);
    Value meets = array.context().boolean(false);
    if (simplify::is_dense(array)) return meets;
    for (size_t axis = 0; axis < strides.size(); ++axis) {
        const Value step = abs(strides[axis]);
        Value covered = array.context().i64(array.type().bytes());
        for (size_t other = 0; other < strides.size(); ++other) {
            const Value own = abs(strides[other]);
            if (other != axis)
                covered = covered + select(own <= step, own * (extents[other] - 1), 0);
        }
        meets = meets | ((1 < extents[axis]) & (step < covered));
    }
    return meets & (0 < bytes_in(array));
}

Value is_dense(Value array) {
    const auto wanted = strides_of(dense_like(array, array[0]));
    Value holds = array.context().boolean(true);
    for (size_t axis = 0; axis < wanted.size(); ++axis) {
        if (const Value own = strides_of(array)[axis]; !own.is(wanted[axis]))
            holds = holds & (eq(own, wanted[axis]) | (extents_of(array)[axis] <= 1));
    }
    return holds;
}

bool has_any_strides(Value array) {
    return std::ranges::any_of(strides_of(array), [](Value v) { return v.is(Op::Variable); });
}

}  // namespace

Edges::Edges(const Request& request, const Kernel& region, const ValueMap<Value>& sizes)
    : request_(request), sizes_(sizes) {
    for (size_t k = 0; k < request.inputs.size(); ++k) {
        if (!request.inputs[k].is(Op::Array)) continue;
        inputs_[request.variables[k]] = request.inputs[k];
        arrays_[request.variables[k]] = {dense_like(request.inputs[k], request.variables[k])};
    }
    for (const Value array : request.arrays) add_once(arrays_[base_of(array[0])], array);
    for (const Values* arrays : {&request.inputs, &request.arrays})
        writable_.insert(arrays->begin(), arrays->end());

    Pointers pointers(region.body, &region.functions);
    DependsOn is_inner(defined_within({.blocks = {{{}, region.body.statements}}}));
    ValueSet allocations;
    const auto touch = [&](Value address, bool writes, Position position) {
        const Value base = base_of(address);
        if (allocations.contains(base)) return;
        const Pointers::Members& members = pointers[pointers.family_of(base)];
        const bool is_given =
            std::ranges::any_of(members.given, [&](Value v) { return v.is(base); });
        for (const Value given : is_given ? Values{base} : members.given) {
            if (owner_of(address) == 0) add_once(touched_, given);
            if (writes) written_.emplace(given, position);
        }
        if (writes && members.is_unseen) written_.emplace(base, position);
    };
    const auto follow = [&](const Statement& statement) {
        if (statement.is(Kind::Allocate)) allocations.insert(statement.results[0]);
        if (statement.is_access())
            touch(statement.array()[0], statement.is(Kind::Store), statement.position);
        if (!statement.is(Kind::Call) || is_function_call(statement)) return;
        for (const Value pointer : pointers_passed_to(statement))
            touch(pointer, statement.callee == Callee::Foreign, statement.position);
    };
    walk(region.body, [&](const Statement& statement) {
        follow(statement);
        if (statement.is(Kind::Store)) writable_.insert(statement.array());
        if (statement.is_access() && !is_inner(statement.array()) &&
            !inputs_.contains(base_of(statement)))
            add_once(arrays_[base_of(statement)], statement.array());
    });
    for (const Kernel& function : region.functions) walk(function.body, follow);

    for (const auto& [given, position] : written_) {
        if (request.mode == Mode::ReverseAgain && !inputs_.contains(given))
            throw Refusal{position,
                          "the pullback of `vjp` runs the function again, and this would change "
                          "something twice",
                          "write only to float arrays among the primals, or use `grad`"};
    }
}

void Edges::check_overlaps(Builder& build) {
    const auto arrays_of = [&](Value given) {
        return inputs_.contains(given) ? Values{inputs_.at(given)} : arrays_[given];
    };
    const Position outer = build.context().position;
    for (const Value target : touched_) {
        if (!written_.contains(target)) continue;
        Value meets = build.context().boolean(false);
        for (const Value array : arrays_of(target)) {
            if (writable_.contains(array)) meets = meets | may_overlap_itself(array);
        }
        for (const Value other : touched_) {
            if (other.is(target)) continue;
            for (const Value a : arrays_of(target)) {
                for (const Value b : arrays_of(other)) {
                    const bool are_distinct = sizes_.contains(base_of(a[0])) &&
                                              sizes_.contains(base_of(b[0])) &&
                                              !base_of(a[0]).is(base_of(b[0]));
                    if (!are_distinct) meets = meets | overlap(a, b);
                }
            }
        }
        build.context().position = written_.at(target);
        if (!meets.is_false())
            build.check(~meets, Error::Value,
                        "a kernel cannot differentiate a write to an array that may share memory "
                        "with another, or with itself; pass a copy");
    }
    build.context().position = outer;
}

Values Edges::enter(Builder& build) {
    check_overlaps(build);
    Values entered = request_.inputs;
    for (Value& input : entered) {
        if (!input.is(Op::Array)) continue;
        const Value array = std::exchange(input, input[0]);
        if (is_dense(array).is_true()) continue;
        const auto copied = [&] {
            const Value copy = dense_like(array, build.allocate(bytes_in(array)));
            copy_elements(build, array, copy);
            return Values{copy[0]};
        };
        input = build.branch(~is_dense(array), copied, [&] { return Values{array[0]}; })[0];
        build.last().rare = true;
    }
    return entered;
}

void Edges::leave(Builder& build, const Values& entered) {
    for (size_t k = 0; k < entered.size(); ++k) {
        const Value array = request_.inputs[k];
        if (!written_.contains(request_.variables[k]) || is_dense(array).is_true()) continue;
        const auto copy_back = [&] {
            copy_elements(build, dense_like(array, entered[k]), array);
            return Values{};
        };
        build.branch(~is_dense(array), copy_back, {});
        build.last().rare = true;
    }
}

// Null if nothing says how far its memory reaches.
Value Edges::shadow_for(Builder& build, Value given) {
    if (sizes_.contains(given)) return build.allocate(sizes_.at(given), true);
    if (inputs_.contains(given)) return build.allocate(bytes_in(inputs_.at(given)), true);
    if (arrays_[given].empty()) return {};
    Span all = span_of(arrays_[given][0]);
    for (const Value array : std::span(arrays_[given]).subspan(1)) {
        const Span own = span_of(array);
        all = {minimum(all.low, own.low), maximum(all.end, own.end)};
    }
    return offset(build.allocate(all.end - all.low, true), 0 - all.low);
}

void Edges::make_shadows(Builder& build, const Kernel& region, const Activity& activity,
                         Pointers& pointers, Tangents& tangents, Memory memory) {
    std::map<Pointers::Family, Position> blamed;
    std::map<uint64_t, std::set<Pointers::Family>> holders;  // from outside, by the class of memory
    const auto follow = [&](const Statement& access) {
        if (!access.is_access()) return;
        const Pointers::Family family = pointers.family_of(access);
        if (access.is(Kind::Store) || !blamed.contains(family)) blamed[family] = access.position;
        if (const uint64_t owner = owner_of(access.array()[0]);
            owner && (pointers[family].is_unseen || !pointers[family].given.empty()))
            holders[owner].insert(family);
    };
    walk(region.body, follow);
    for (const Kernel& function : region.functions) walk(function.body, follow);
    const auto refusal = [&](Pointers::Family family) {
        return Refusal{
            blamed.contains(family) ? blamed.at(family) : build.context().position,
            "a value that needs a derivative passes through an object from outside the function",
            "keep it in a variable, or in an array that is an argument"};
    };
    // Two objects of one class may be the same one.
    for (const auto& [owner, families] : holders) {
        for (const Pointers::Family family : families) {
            if (activity.has_shadow(family) &&
                (families.size() > 1 || pointers[family].given.size() > 1))
                throw refusal(family);
        }
    }
    for (const Pointers::Family family : pointers.families()) {
        if (!activity.has_shadow(family)) continue;
        if (pointers[family].is_unseen) throw refusal(family);
        for (const Value table : pointers[family].tables) {
            const auto bytes = std::ssize(build.context().table_bytes(table));
            tangents.set(table, build.allocate(build.context().i64(bytes), true));
        }
        for (const Value given : Values(pointers[family].given)) {
            if (memory == Memory::Workspace && !inputs_.contains(given) &&
                std::ranges::any_of(arrays_[given], has_any_strides))
                throw Refusal{refusal(family).position,
                              "a C header cannot state the room for this array's derivatives, "
                              "since its strides may be any",
                              "give it a type such as lf.f64[::1] or lf.f64[8, 8], or use a copy"};
            const Value shadow = shadow_for(build, given);
            if (!shadow) throw refusal(family);
            tangents.set(given, shadow);
        }
    }
}

}  // namespace lanefold::derive
