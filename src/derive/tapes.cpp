#include "derive/tapes.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

namespace lanefold::derive {
namespace {

using namespace ir;

constexpr int64_t first_capacity = 16;
constexpr uint64_t first_record_class = uint64_t{1} << 40;  // past those of the front end

Values prefixed(Value first, std::span<const Value> rest) {
    Values values{first};
    extend(values, rest);
    return values;
}

// A variable that stands for a kept value in the other sweep.
Value stand_in_for(Value kept) {
    Promise promise = kept.is(Op::Variable) ? kept.promise() : Promise();
    promise.is_excess = false;
    return kept.context().variable(kept.type(), "kept", promise);
}

Value new_tape(Builder& build, Type element, Value capacity) {
    const Value address = build.allocate(capacity * element.bytes(), element.is_pointer());
    build.last().traced = element.is_pointer();
    return row_major_array(element.scalar, address, Values{capacity});
}

// Starts `back` with a load of each value, from the array in the same place.
void load_all(const Values& kept, const Values& arrays, Value subscript, Block& back) {
    Block loads;
    Substitution names;
    for (size_t k = 0; k < kept.size(); ++k) {
        Builder build(subscript.context(), loads);
        build.load(arrays[k], {subscript});
        names.set(kept[k], build.last().results[0] = stand_in_for(kept[k]));
    }
    names.apply(back);
    extend(loads.statements, back.statements);
    back.statements = std::move(loads.statements);
}

// The type of its elements, if the pointer is only ever where loads and stores start from.
std::optional<Scalar> sole_element(Value pointer, std::initializer_list<const Block*> blocks) {
    std::optional<Scalar> element;
    bool is_direct = true;
    DependsOn uses_it(pointer);
    for (const Block* block : blocks) {
        is_direct &= std::ranges::none_of(block->yields, std::ref(uses_it));
        walk(*block, [&](const Statement& statement) {
            std::span<const Value> others = statement.operands;
            if (statement.is_access() && root_of(statement.array()[0]).is(pointer)) {
                const Value array = statement.array();
                is_direct &= element.value_or(array.type().scalar) == array.type().scalar &&
                             std::ranges::none_of(array.operands().subspan(1), std::ref(uses_it));
                element = array.type().scalar;
                others = others.subspan(1);
            }
            is_direct &= std::ranges::none_of(others, std::ref(uses_it));
            for (const Block& inner : statement.blocks)
                is_direct &= std::ranges::none_of(inner.yields, std::ref(uses_it));
        });
    }
    return is_direct ? element : std::nullopt;
}

std::string name_in_source(Value kept, const Block& forward) {
    if (kept.is(Op::Variable) && !kept.name().empty() && kept.name() != "kept")
        return fmt::format("`{}`", kept.name());
    uint32_t line = kept.position().line;
    bool is_element = false;
    for (const Statement& statement : forward.statements) {
        if (std::ranges::none_of(statement.results, [&](Value v) { return v.is(kept); })) continue;
        line = statement.position.line;
        is_element = statement.is(Kind::Load);
    }
    const char* what = kept.type().is_pointer() ? "an array"
                       : kept.type().is_bool()  ? "a test"
                       : is_element             ? "an element"
                                                : "a value";
    return fmt::format("{} of line {}", what, line);
}

}  // namespace

void Tapes::describe(const Values& kept, const Block& forward, std::string_view each) {
    if (kept.empty()) return;
    std::vector<std::string> names;
    int bytes = 0;
    for (const Value value : kept) {
        bytes += value.type().bytes();
        if (std::string name = name_in_source(value, forward); std::ranges::count(names, name) == 0)
            names.push_back(std::move(name));
    }
    region_.remarks.push_back({region_.context->position,
                               fmt::format("stores {} byte{} {} for the reverse sweep: {}", bytes,
                                           bytes == 1 ? "" : "s", each, fmt::join(names, ", "))});
}

void Tapes::keep_from_arm(Statement& branch, size_t side, Block& back, Statements& before) {
    Block& arm = branch.blocks[side];
    const Values missing = missing_from(back, arm);
    if (missing.empty()) return;
    const ValueSet is_missing(missing.begin(), missing.end());
    Bounds bounds(branch, has_heap_);
    const Value is_taken = side == 0 ? branch.condition() : ~branch.condition();
    for (Statement& statement : std::exchange(arm.statements, {})) {
        const bool is_kept =
            statement.is(Kind::Allocate) && is_missing.contains(statement.results[0]);
        const Value bytes = is_kept ? bounds.of(statement.operands[0]).high : Value();
        if (bytes && !bytes.is(Op::Literal))
            statement.set_bytes(select(is_taken, maximum(bytes, 0), 0));
        if (bytes && bytes.is(Op::Literal)) statement.set_bytes(maximum(bytes, 0));
        (bytes ? before : arm.statements).push_back(std::move(statement));
    }
    Substitution names;
    ValueSet may_be_null;
    for (const Value kept : values_to_keep(back, missing_from(back, arm), first_reverse_node_)) {
        arm.yields.push_back(kept);
        branch.blocks[1 - side].yields.push_back(zero_like(kept));
        const Value result = branch.results.emplace_back(kept.context().variable(kept.type()));
        names.set(kept, result);
        if (kept.type().is_pointer()) may_be_null.insert(result);
    }
    names.apply(back);
    // Later passes may read any element that is in range, so an absent array must have none.
    walk(back, [&](Statement& access) {
        if (!access.is_access() || !may_be_null.contains(base_of(access)) ||
            rank_of(access.array()) == 0)
            return;
        Values parts(access.array().operands().begin(), access.array().operands().end());
        parts[1] = select(ne(cast(Scalar::I64, base_of(access)), 0), parts[1], 0);
        access.set_array(remake(access.array(), parts));
    });
}

// An array that each iteration allocates gains an axis for the iterations.
void Tapes::hoist_arrays(Sweeps& sweeps) {
    Block& body = sweeps.forward.body();
    Block& back = sweeps.backward.body();
    const Value number = sweeps.forward.index() - sweeps.first;
    Bounds bounds(sweeps.forward, has_heap_);
    for (const Value pointer : missing_from(back, body)) {
        const auto made = std::ranges::find_if(body.statements, [&](const Statement& statement) {
            return statement.is(Kind::Allocate) && statement.results[0].is(pointer);
        });
        if (made == body.statements.end() || made->traced) continue;
        const Value most = bounds.of(made->operands[0]).high;
        const std::optional<Scalar> element =
            most ? sole_element(pointer, {&body, &back}) : std::nullopt;
        if (!element) continue;
        const Value slot = maximum(most, 0);
        // That of an arm which is never taken has no room, and must not seem to overlap itself.
        const Value rows = made->operands[0].is(Op::Select) ? select(0 < slot, sweeps.capacity, 0)
                                                            : sweeps.capacity;
        const Value whole = fresh_like(pointer);
        sweeps.tapes.push_back(
            {Kind::Allocate, {sweeps.capacity * slot}, {whole}, {}, made->position});
        sweeps.bytes_per_iteration = sweeps.bytes_per_iteration + slot;
        if (made->position != sweeps.forward.position && pointer.name() != "tape")
            region_.remarks.push_back(
                {made->position,
                 fmt::format(
                     "its array is stored for the reverse sweep, in each iteration of line {}",
                     sweeps.forward.position.line)});

        Block zeroing;
        Builder build(*region_.context, zeroing);
        const Value flat = flat_array(*element, pointer, slot);
        if (made->zeroed)
            for_each_element(build, extents_of(flat),
                             [&](const Values& at) { build.store(flat, at, zero_like(flat)); });
        body.statements.insert(body.statements.erase(made), zeroing.statements.begin(),
                               zeroing.statements.end());

        Substitution moved;
        moved.set(pointer, whole);
        const auto add_axis = [&](Statement& access) {
            if (!access.is_access() || !base_of(access).is(pointer)) return;
            const Value old = access.array();
            Values extents = prefixed(rows, extents_of(old));
            // With a fixed shape the guard can test it once, and threads can share the loop.
            const bool is_regular =
                !bounds.varies(root_of(old[0]).is(old[0]) ? slot : old[0]) &&
                std::ranges::none_of(strides_of(old), [&](Value v) { return bounds.varies(v); });
            for (Value& extent : extents) {
                if (is_regular && bounds.of(extent).high) extent = bounds.of(extent).high;
            }
            access.operands[0] =
                array(*element, moved(old[0]), extents, prefixed(slot, strides_of(old)));
            access.operands.insert(access.operands.begin() + 3, number);
        };
        walk(body, add_axis);
        walk(back, add_axis);
    }
}

// The trips are not known beforehand, so the loop carries its tapes and doubles them when full.
void Tapes::grow_tapes(Sweeps& sweeps, Values& tapes) {
    Statement& loop = sweeps.forward;
    Context& context = *region_.context;
    const Value capacity = context.variable(Scalar::I64, "capacity", {0, max_extent});
    Values carried{capacity};
    for (size_t k = 0; k < tapes.size(); ++k)
        carried.push_back(context.variable(Scalar::Pointer, "tape"));
    const auto tape_in = [&](const Values& state, size_t k) {
        return row_major_array(tapes[k].type().scalar, state[1 + k], Values{state[0]});
    };
    Block start;
    Builder build(context, start);
    const auto doubled = [&] {
        Values larger{2 * capacity};
        for (size_t k = 0; k < tapes.size(); ++k) {
            const Value tape = new_tape(build, tapes[k].type(), larger[0]);
            copy_elements(build, tape_in(carried, k), tape);
            larger.push_back(tape[0]);
        }
        return larger;
    };
    const Values now =
        build.branch(loop.index() - sweeps.first >= capacity, doubled, [&] { return carried; });
    build.last().rare = true;
    Values after{carry(loop, capacity, context.i64(first_capacity), now[0])};
    for (size_t k = 0; k < tapes.size(); ++k)
        after.push_back(carry(loop, carried[1 + k], tapes[k][0], now[1 + k]));
    Substitution within;
    for (size_t k = 0; k < tapes.size(); ++k) within.set(tapes[k], tape_in(now, k));
    within.apply(loop.body());
    loop.body().statements.insert(loop.body().statements.begin(), std::move(start.statements[0]));
    for (size_t k = 0; k < tapes.size(); ++k) tapes[k] = tape_in(after, k);
}

void Tapes::keep_from_loop(Sweeps& sweeps) {
    Context& context = *region_.context;
    Statement& loop = sweeps.forward;
    Block& back = sweeps.backward.body();
    const bool exits = exits_early(loop);
    // Growing needs a heap, so without one a loop that has an end gets room for all its trips.
    const bool grows = exits && (has_heap_ || loop.end().as_integer() == INT64_MAX);
    sweeps.bytes_per_iteration = context.i64(0);
    if (!grows) hoist_arrays(sweeps);

    Values missing = missing_from(back, loop.body());
    std::erase_if(missing, [&](Value variable) { return variable.is(loop.index()); });
    const Values kept = values_to_keep(back, missing, first_reverse_node_);
    if (kept.empty() && sweeps.tapes.empty()) sweeps.bytes_per_iteration = {};
    if (kept.empty()) return;
    describe(kept, loop.body(), "an iteration");

    const Value number = loop.index() - sweeps.first;
    Block allocations;
    Block stores;
    Values tapes;
    for (const Value value : kept) {
        Builder build(context, allocations);
        const Value tape =
            new_tape(build, value.type(), grows ? context.i64(first_capacity) : sweeps.capacity);
        build.last().results[0] = context.variable(Scalar::Pointer, "tape");
        tapes.push_back(with_address(tape, build.last().results[0]));
        Builder(context, stores).store(tapes.back(), {number}, value);
        sweeps.bytes_per_iteration = sweeps.bytes_per_iteration + value.type().bytes();
    }
    extend(sweeps.tapes, allocations.statements);
    Statements& body = loop.body().statements;
    body.insert(body.end() - exits, stores.statements.begin(), stores.statements.end());
    if (grows) grow_tapes(sweeps, tapes);
    load_all(kept, tapes, number, back);
}

void Tapes::keep_from_function(Kernel& function, Block& back) {
    Context& context = *region_.context;
    const Values kept =
        values_to_keep(back, missing_from(back, function.body), first_reverse_node_);
    describe(kept, function.body, fmt::format("for each call of `{}`", function.name));
    Builder build(function);
    Value record = context.literal(Scalar::Pointer, 0);
    if (!kept.empty()) {
        record = build.allocate(context.i64(8 * std::ssize(kept)), true);
        build.last().traced = true;
    }
    function.body.yields.push_back(record);
    const Value given = back.arguments.emplace_back(context.variable(Scalar::Pointer, "record"));
    Values fields;
    for (const Value value : kept) {
        const auto field_of = [&,
                               owner = first_record_class + context.node_count()](Value address) {
            const Value own = make(Op::Owned, Scalar::Pointer, {&address, 1}, owner);
            return flat_array(value.type().scalar, offset(own, context.i64(8 * std::ssize(fields))),
                              context.i64(value.type().bytes()));
        };
        build.store(field_of(record), {context.i64(0)}, value);
        fields.push_back(field_of(given));
    }
    load_all(kept, fields, context.i64(0), back);
}

}  // namespace lanefold::derive
