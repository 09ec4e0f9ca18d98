// Broadcasting, and writing to arrays.
#include <fmt/core.h>

#include <algorithm>

#include "front/values/arrays.h"
#include "ir/walk.h"

namespace lanefold::front {
namespace {

// "({0},{1})", with the extents added to `details`.
std::string shape_text(const Values& shape, Values& details) {
    std::string text;
    for (Value extent : shape) {
        if (!text.empty()) text += ",";
        text +=
            details.size() < ir::max_check_details ? fmt::format("{{{}}}", details.size()) : "?";
        if (details.size() < ir::max_check_details) details.push_back(extent);
    }
    return fmt::format("({}{})", text, shape.size() == 1 ? "," : "");
}

void check_shapes(Emitter& emitter, Value holds, std::string_view start, const Values& first,
                  std::string_view middle, const Values& second) {
    Values details;
    std::string message = fmt::format("{}{}{}", start, shape_text(first, details), middle);
    message += shape_text(second, details);
    emitter.check(holds, ir::Error::Value, message, details);
}

}  // namespace

void Arrays::emit_store(const Array& array, const Values& subscripts, Value value) {
    const Buffer& buffer = *array.buffer;
    emitter.builder().store(accessed_memory(buffer),
                            accessed_subscripts(buffer, locate(array, subscripts)), value);
}

Values Arrays::stretches_of(const Array& array) {
    return array.buffer->memory ? Values{} : array.buffer->recipe->stretches;
}

Values Arrays::broadcast(const std::vector<Array>& operands) {
    Values shape;
    for (const Array& operand : operands) {
        const Values before = shape;
        Values other = operand.shape();
        if (shape.size() < other.size()) std::swap(shape, other);
        Value matches = emitter.context.boolean(true);
        for (size_t k = 0; k < other.size(); ++k) {
            Value& a = shape[shape.size() - other.size() + k];
            a = extents.broadcast(a, other[k], matches);
        }
        check_shapes(emitter, matches, "operands could not be broadcast together with shapes ",
                     before, " ", operand.shape());
    }
    return shape;
}

void Arrays::add_stretches(const Array& operand, const Values& shape, Values& stretches) {
    for (size_t k = 0; k < operand.rank(); ++k) {
        extents.add_exceptions(operand.axes[k].extent, shape[shape.size() - operand.rank() + k],
                               stretches);
    }
}

Value Arrays::load_broadcast(const Array& operand, const Values& shape, const Values& subscripts) {
    Values own;
    for (size_t axis = shape.size() - operand.rank(); axis < shape.size(); ++axis) {
        const Value extent = operand.axes[own.size()].extent;
        own.push_back(extents.subscript(emitter, extent, shape[axis], subscripts[axis]));
    }
    return load(operand, own);
}

Array Arrays::map(const Objects& operands, const std::function<Number(const Numbers&)>& function,
                  std::optional<Order> order) {
    Recipe recipe{.pointwise = true};
    Numbers samples;
    for (const Object& operand : operands) {
        const auto* array = operand.as<Array>();
        if (array) recipe.operands.push_back(*array);
        samples.push_back(array ? Number{emitter.context.variable(array->dtype())}
                                : *operand.as<Number>());
        if (array) recipe.unknowns.push_back(samples.back().value);
    }
    // Only scalar operands are ever checked, so this emits those checks once for all elements.
    recipe.formula = function(samples).value;

    const Values shape = broadcast(recipe.operands);
    for (const Array& operand : recipe.operands) add_stretches(operand, shape, recipe.stretches);
    recipe.element = [this, operands, function, shape](const Values& subscripts) {
        Numbers numbers;
        for (const Object& operand : operands) {
            const auto* array = operand.as<Array>();
            numbers.push_back(array ? Number{load_broadcast(*array, shape, subscripts)}
                                    : *operand.as<Number>());
        }
        const Override checked_already(emitter.gate, emitter.context.boolean(false));
        return function(numbers).value;
    };
    if (!order) order = orders.following(Orders::Rule::Ufunc, recipe.operands, shape);
    return make_lazy(shape, std::move(*order), std::move(recipe));
}

Array Arrays::copy(const Array& array) {
    return map({array}, [](const Numbers& x) { return x[0]; });
}

// A rare nest that needs a plan of its own would deny one to the loops around it.
static const Region* outermost_loop(const Emitter& emitter) {
    const auto found = std::ranges::find(emitter.regions, Region::Loop, &Region::kind);
    return found == emitter.regions.end() ? nullptr : *found;
}

static bool changes_in_a_loop(const Emitter& emitter, Value test) {
    const Region* loop = outermost_loop(emitter);
    ir::ValueSet nodes;
    if (loop) collect(test, nodes);
    return std::ranges::any_of(nodes, [&](Value node) {
        return node.is(ir::Op::Variable) && node.id() >= loop->first_node;
    });
}

// The usual arm comes first, since it makes the decisions on fusion.
Values Arrays::either_way(Value unusual, bool rare, const Values& facts,
                          const std::function<Values()>& usual,
                          const std::function<Values()>& spare) {
    Region usual_arm = emitter.open(Region::Arm);
    usual_arm.facts = facts;
    emitter.within(usual_arm, [&] { usual_arm.block.yields = usual(); });
    Region spare_arm = emitter.open(Region::Arm);
    spare_arm.spare = true;
    emitter.within(spare_arm, [&] { spare_arm.block.yields = spare(); });
    Values results = emitter.close(ir::Kind::If, {unusual}, {&spare_arm, &usual_arm});
    emitter.builder().last().rare = rare;
    return results;
}

// Subscripts are affine only where broadcasting goes as usual, so that case gets its own code.
Values Arrays::versioned(const Values& stretches, const std::function<Values()>& emit) {
    Value any = emitter.context.boolean(false);
    Values facts;
    for (Value stretch : stretches) {
        if (emitter.decide(stretch).is(ir::Op::Literal)) continue;
        any = any | stretch;
        facts.push_back(negate(stretch));
    }
    if (facts.empty() || emitter.regions.back()->spare) return emit();
    Values results = either_way(any, true, facts, emit, emit);
    if (outermost_loop(emitter)) ir::leave_plain(emitter.builder().last().blocks[0]);
    return results;
}

Value Arrays::only_element(const Array& array) {
    return versioned(stretches_of(array), [&] { return Values{load(array, {})}; })[0];
}

void Arrays::along_memory(const Array& array, const std::function<void(const Values&)>& visit) {
    const std::vector<int> axes = order_of(array).axes;
    Values shape;
    for (const int axis : axes) shape.push_back(array.axes[axis].extent);
    nest(shape, {}, [&](const Values& counters, const Values&) {
        Values subscripts(axes.size());
        for (size_t place = 0; place < axes.size(); ++place)
            subscripts[axes[place]] = counters[place];
        visit(subscripts);
        return Values{};
    });
}

void Arrays::write_elements(const Array& target, const Element& element) {
    along_memory(target, [&](const Values& at) { emit_store(target, at, element(at)); });
}

void Arrays::fill(const Array& target, const Values& stretches, const Element& element) {
    versioned(stretches, [&] {
        write_elements(target, element);
        return Values{};
    });
}

// Where an order that is computed at run time is the usual one, the strides are simple.
void Arrays::fill_new(const Array& target, Values stretches, const Element& element) {
    const Buffer& buffer = *target.buffer;
    if (buffer.order.depths.empty()) return fill(target, stretches, element);
    const Order order{buffer.order.axes};
    const Value memory = laid_out(buffer.dtype, address_of(buffer.memory), buffer.shape, order);
    const Array usual = view_of_memory(memory, buffer.origins, "", order);
    const Value unusual = is_unusual(buffer.order);
    add_once(stretches, unusual);
    versioned(stretches, [&] {
        write_elements(emitter.decide(unusual).is_false() ? usual : target, element);
        return Values{};
    });
}

void Arrays::fill_from(const Array& target, const Array& source) {
    const Values shape = target.shape();
    Values stretches = stretches_of(source);
    add_stretches(source, shape, stretches);
    fill(target, stretches, [&](const Values& subscripts) {
        return convert(emitter, {load_broadcast(source, shape, subscripts)}, target.dtype());
    });
}

void Arrays::prepare_write(const Array& target) {
    if (const std::string& what = target.buffer->read_only; !what.empty()) {
        emitter.fail(fmt::format("this writes to {}, which is read-only", what),
                     "write to a copy of it", "ValueError");
    }
    materialize(target);
}

void Arrays::note_write(const Array& target) {
    for (const int origin : target.buffer->origins) last_write_[origin] = emitter.tick();
}

void Arrays::store(const Array& array, const Values& subscripts, Value value) {
    prepare_write(array);
    emit_store(array, subscripts, value);
    note_write(array);
}

// Whether writing the targets element by element may change what `source` has yet to read.
// `aligned` says that each element of a target reads only the element of `source` with its own
// subscripts. Under a mask, that holds only of what is read `through` the same selection.
Value Arrays::hazard(const std::vector<Array>& targets, const Array& source, bool aligned,
                     Sharing& sharing, const std::optional<Picked>& through) {
    const Buffer& buffer = *source.buffer;
    Value found = emitter.context.boolean(false);
    if (!buffer.memory) {
        const bool selects = buffer.recipe->picked == through;
        aligned = aligned && (buffer.recipe->pointwise || selects) && is_whole(source);
        for (const Array& operand : buffer.recipe->operands) {
            found = found |
                    hazard(targets, operand, aligned, sharing, selects ? std::nullopt : through);
        }
        return found;
    }
    // The targets share no element, so a source that is one of them is safe from all.
    Value is_a_target = found;
    bool has_same_buffer = false;
    for (const Array& target : targets) {
        const auto is_written = [&](int origin) { return target.buffer->origins.contains(origin); };
        if (std::none_of(buffer.origins.begin(), buffer.origins.end(), is_written)) continue;
        const Value read = root_of(address_of(buffer.memory));
        const Value written = root_of(address_of(target.buffer->memory));
        if (!read.is(written) && promised_apart.contains(read) && promised_apart.contains(written))
            continue;
        found = found | may_overlap(target, source);
        if (aligned && !through) is_a_target = is_a_target | coincide(target, source);
        sharing.memory = true;
        has_same_buffer |= source.buffer == target.buffer;
    }
    found = found & negate(is_a_target);
    sharing.same_buffer |= has_same_buffer && !found.is_false();
    return found;
}

// Adds to a hazard that of a target which overlaps itself, where subscripts prove nothing.
Value Arrays::hazard_within(const Array& target, Value overlaps) {
    if (self_overlap == SelfOverlap::Never) return overlaps;
    const Value repeats = may_overlap_itself(*target.buffer);
    if (self_overlap == SelfOverlap::Copy || !overlaps.is_false()) return overlaps | repeats;
    emitter.check(negate(repeats), ir::Error::Value,
                  "the array that is updated here overlaps itself");
    return overlaps;
}

void Arrays::write_unless(Value overlaps, const Sharing& sharing,
                          const std::function<Values()>& directly,
                          const std::function<Values()>& through_a_copy) {
    if (overlaps.is_false()) {
        directly();
    } else if (overlaps.is_true()) {
        emitter.remark("temporary array: the assignment overlaps what it reads");
        through_a_copy();
    } else {
        either_way(overlaps, !sharing.same_buffer, {}, directly, through_a_copy);
        if (!sharing.same_buffer && changes_in_a_loop(emitter, overlaps))
            ir::leave_plain(emitter.builder().last().blocks[0]);
    }
}

// Checks that the source of an assignment broadcasts to the shape, and drops its extra axes.
Array Arrays::fitted(Array source, const Values& shape) {
    Value fits = emitter.context.boolean(true);
    for (size_t k = 0; k < source.rank(); ++k) {
        const Value extent = source.axes[source.rank() - 1 - k].extent;
        const Value room = k < shape.size() ? shape[shape.size() - 1 - k] : Value();
        if (room) extents.stretch_to(extent, room);
        fits = fits & (room ? equal(extent, room) | eq(extent, 1) : eq(extent, 1));
    }
    check_shapes(emitter, fits, "could not broadcast input array from shape ", source.shape(),
                 " into shape ", shape);
    while (source.rank() > shape.size()) source = fix_axis(source, 0, emitter.i64(0));
    return source;
}

void Arrays::assign(const Array& target, const Object& source) {
    prepare_write(target);
    if (const auto* number = source.as<Number>()) {
        const Value value = convert_for_store(emitter, *number, target.dtype());
        fill(target, {}, [&](const Values&) { return value; });
        return note_write(target);
    }

    const Array array = fitted(*source.as<Array>(), target.shape());
    const auto directly = [&] {
        fill_from(target, array);
        return Values{};
    };
    const auto through_a_copy = [&] {
        const Array copied = allocate(target.dtype(), array.shape(), Order{order_of(array).axes});
        fill_from(copied, array);
        fill_from(target, copied);
        return Values{};
    };
    Sharing sharing;
    Value overlaps = hazard({target}, array, true, sharing);
    if (sharing.memory) overlaps = hazard_within(target, overlaps);
    write_unless(overlaps, sharing, directly, through_a_copy);
    note_write(target);
}

void Arrays::assign_parts(const std::vector<Array>& targets, std::vector<Array> sources) {
    for (const Array& target : targets) prepare_write(target);
    const Values shape = targets[0].shape();
    Sharing sharing;
    Value overlaps = emitter.context.boolean(false);
    for (Array& source : sources) {
        source = fitted(source, shape);
        overlaps = overlaps | hazard(targets, source, true, sharing);
    }
    if (sharing.memory) overlaps = hazard_within(targets[0], overlaps);

    const auto write = [&](const std::vector<Array>& to, const std::vector<Array>& from) {
        const Values own = to[0].shape();
        Values stretches;
        for (const Array& source : from) {
            for (const Value stretch : stretches_of(source)) add_once(stretches, stretch);
            add_stretches(source, own, stretches);
        }
        const auto write_both = [&](const Values& at) {
            Values parts;
            for (const Array& source : from)
                parts.push_back(convert(emitter, {load_broadcast(source, own, at)}, to[0].dtype()));
            for (size_t k = 0; k < to.size(); ++k) emit_store(to[k], at, parts[k]);
        };
        return versioned(stretches, [&] {
            along_memory(to[0], write_both);
            return Values{};
        });
    };
    const auto through_a_copy = [&] {
        std::vector<Array> copies = sources;
        for (Array& copy : copies) {
            const Array source = copy;
            copy = allocate(targets[0].dtype(), source.shape(), Order{order_of(source).axes});
            fill_from(copy, source);
        }
        return write(targets, copies);
    };
    write_unless(overlaps, sharing, [&] { return write(targets, sources); }, through_a_copy);
    for (const Array& target : targets) note_write(target);
}

}  // namespace lanefold::front
