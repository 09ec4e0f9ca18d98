// Variables: those in a frame's slots, and those that closures share through an object.
#include <fmt/core.h>

#include <algorithm>

#include "front/lowering/lowering.h"
#include "front/syntax/resumable.h"

namespace lanefold::front {

// Drops the cases that a test such as `isinstance` has ruled out here.
static Object narrowed(Emitter& emitter, const Object& value) {
    const auto* choice = value.as<Either>();
    if (choice == nullptr || std::ranges::all_of(choice->cases, [](const Case& each) {
            return each.object.as<Number>() != nullptr;
        }))
        return value;
    std::vector<Case> possible;
    for (const Case& each : choice->cases) {
        const Value is_not = negate(each.when);
        const auto has_ruled_out = [&](const Region* region) {
            return std::ranges::any_of(region->passed, [&](Value fact) { return fact.is(is_not); });
        };
        if (!emitter.decide(each.when).is_false() &&
            std::ranges::none_of(emitter.regions, has_ruled_out))
            possible.push_back(each);
    }
    return possible.empty() || possible.size() == choice->cases.size()
               ? value
               : either(std::move(possible));
}

const Definitions* Lowering::definitions_of(const Frame& frame) const {
    const auto found = plan_.definitions.find(frame.function.node);
    // A frame that a closure has carried away does not know its rules.
    return found != plan_.definitions.end() && frame.has_static_types ? &found->second : nullptr;
}

Object Lowering::read(const std::string& name, const Node* at) {
    for (const Frame* frame = frame_; frame; frame = frame->function.parent) {
        const int slot = frame->locals ? frame->locals->slot(name) : -1;
        if (slot < 0) continue;
        const bool is_cell = frame->is_in_cells(slot);
        const Definitions* flow = is_cell ? definitions_of(*frame) : nullptr;
        const std::string& field =
            flow && flow->read_from.contains(at) ? flow->read_from.at(at) : name;
        const Object value =
            is_cell ? heap.get(*frame->cells.as<Reference>(), field) : frame->slots[slot];
        if (!value) throw std::logic_error(fmt::format("the dead variable `{}` is read", name));
        const auto check = [&](Value is_bound) {
            emitter.check(
                is_bound, ir::Error::UnboundLocal,
                fmt::format(
                    "cannot access local variable '{}' where it is not associated with a value",
                    name));
        };
        if (!is_symbol(value, Symbol::Unbound)) {
            Object bound = rule_out(emitter, value, Symbol::Unbound, check);
            if (frame == frame_ && !is_cell) frame_->slots[slot] = bound;
            return narrowed(emitter, bound);
        }
        check(emitter.context.boolean(false));
        throw Unreachable();
    }
    if (const auto datum = frame_->function.resolver->find(name)) return import(*datum, name);
    emitter.fail(fmt::format("the name `{}` is not defined", name), {}, "NameError");
}

void Lowering::bind(const std::string& name, const Object& value, const Node* at) {
    for (const Frame* frame = frame_; frame; frame = frame->function.parent) {
        const int slot = frame->locals ? frame->locals->slot(name) : -1;
        if (slot < 0) continue;
        if (frame->is_in_cells(slot)) {
            const Reference& cells = *frame->cells.as<Reference>();
            const Object stored = storable(value, Texts::Constant);
            if (const Definitions* flow = definitions_of(*frame);
                flow && flow->written_to.contains(at)) {
                for (const std::string& field : flow->written_to.at(at))
                    heap.set(cells, field, stored);
            }
            return heap.set(cells, name, stored);
        }
        frame_->slots[slot] = value;
        for (const auto& [copy, is_copied] : frame_->copies) {
            if (is_copied[slot]) heap.set(copy, name, storable(value, Texts::Constant));
        }
        return;
    }
    emitter.fail(
        fmt::format("`{}` belongs to a function outside the kernel, and cannot be assigned in it",
                    name),
        "return the value, or keep it in a list");
}

// The frame has its parameters.
static bool may_share_memory(const Object& object, const Origins& origins) {
    const auto shares = [&](const Object& part) { return may_share_memory(part, origins); };
    if (const auto* tuple = object.as<Tuple>()) return std::ranges::any_of(tuple->items, shares);
    if (const auto* choice = object.as<Either>())
        return std::ranges::any_of(choice->cases, shares, &Case::object);
    if (const auto* array = object.as<Array>())
        return std::ranges::any_of(array->buffer->origins,
                                   [&](int origin) { return origins.contains(origin); });
    return object.as<Reference>() || object.as<Function>();
}

// An array here is a value, so this binds the name anew. No one else may know the array.
void Lowering::reshape_in_place(const Node& name, const Object& array, const Object& shape) {
    const Object& part = is_complex(array) ? array.as<Tuple>()->items[0] : array;
    const Origins& origins = part.as<Array>()->buffer->origins;
    const int own = name.is(Syntax::Name) ? frame_->locals->slot(name.text) : -1;
    const auto is_parameter = [&](const Node* parameter) { return parameter->text == name.text; };
    bool is_alone = own >= 0 && !origins.contains(callers_memory) &&
                    std::ranges::none_of(frame_->function.node->children, is_parameter);
    for (const Frame& frame : frames_) {
        for (size_t slot = 0; frame.is_running && slot < frame.slots.size(); ++slot) {
            if (&frame != frame_ || std::cmp_not_equal(slot, own))
                is_alone = is_alone && !may_share_memory(frame.slots[slot], origins);
        }
    }
    if (!is_alone)
        emitter.fail(
            "a kernel can assign the `shape` only of an array that it has made, and that nothing "
            "else refers to",
            "write `a = a.reshape(...)`");
    bind(name.text, call_library("reshaped_in_place", {array, shape}));
}

void Lowering::make_cells(Frame& frame) {
    const Node& function = *frame.function.node;
    const Liveness& locals = *frame.locals;
    if (!function.children.empty() && function[0].text == generator_parameter) {
        frame.cells = frame.slots[0];
        frame.in_cells.assign(locals.size(), true);
        return;
    }
    const Slots& wanted =
        plan_.with_cells.contains(&function) ? locals.shared() : locals.nonlocal();
    if (std::ranges::count(wanted, true) == 0) return;
    const Reference cells = heap.make(shape_here("Variables", nullptr, &function));
    frame.cells = cells;
    frame.in_cells = wanted;
    for (size_t slot = 0; slot < function.children.size(); ++slot) {
        if (wanted[slot])
            heap.set(cells, locals.name(slot), storable(frame.slots[slot], Texts::Constant));
    }
}

// It has all that the function needs, wherever it is called.
Object Lowering::closure_of(const Function& function) {
    const Function code{function.module, function.node, function.resolver};
    if (!function.parent && function.self.empty()) return code;
    Object cells = none();
    Object outer = none();
    if (const Frame* parent = function.parent; parent && parent->locals) {
        for (size_t slot = 0; slot < parent->locals->size(); ++slot) {
            if (!parent->locals->shared()[slot] || parent->is_in_cells(static_cast<int>(slot)))
                continue;
            plan_.with_cells.insert(parent->function.node);
            throw Restart();
        }
        if (parent->cells) cells = parent->cells;
        Function around = parent->function;
        around.self = {};
        around.defaults = {};
        outer = closure_of(around);
    }
    Tuple defaults;
    for (const Object& value : function.defaults)
        defaults.items.push_back(value ? value : Symbol{Symbol::Unbound});
    return record_of("Closure", {"code", "self", "defaults", "cells", "outer"},
                     {code, storable(Tuple{function.self}, Texts::Constant),
                      storable(defaults, Texts::Constant), cells, outer});
}

Function Lowering::opened(const Tuple& closure) {
    const auto& [code, self, defaults, cells, outer] = std::tie(
        closure.items[0], closure.items[1], closure.items[2], closure.items[3], closure.items[4]);
    Function function = *code.as<Function>();
    function.self = self.as<Tuple>()->items;
    function.defaults = defaults.as<Tuple>()->items;
    if (is_none(outer) && function.defaults.empty()) return function;
    Frame& parent =
        push_frame(outer.as<Tuple>() ? opened(*outer.as<Tuple>())
                   : is_none(outer)  ? Function{function.module, nullptr, function.resolver}
                                     : *outer.as<Function>());
    parent.is_running = false;
    if (cells.as<Reference>()) {
        parent.cells = cells;
        parent.in_cells.assign(parent.locals->size(), true);
    }
    function.parent = &parent;
    return function;
}

}  // namespace lanefold::front
