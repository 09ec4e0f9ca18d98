// The three forms of a list, which types/shape.h describes. library/lists.py has its methods.
#include <fmt/core.h>

#include <algorithm>

#include "front/lowering/builtins.h"
#include "front/lowering/lowering.h"

namespace lanefold::front {
namespace {

constexpr size_t most_items_stored_one_by_one = 64;

bool has_new_list(const Object& object) {
    if (const auto* choice = object.as<Either>())
        return std::ranges::any_of(choice->cases,
                                   [](const Case& each) { return has_new_list(each.object); });
    const auto* tuple = object.as<Tuple>();
    return tuple && tuple->is_sequence() && !tuple->shape &&
           (tuple->kind == Tuple::List || std::ranges::any_of(tuple->items, has_new_list));
}

bool has_list_in_memory(const Object& object) {
    if (is_sequence(object))
        return std::ranges::any_of(object.as<Tuple>()->items, has_list_in_memory);
    return object.as<Reference>() && (is_list(object) || library_class(object) == "Deque");
}

}  // namespace

// Gives a shape to each list in a value that the user's code sees for the first time.
Object Lowering::own_lists(const Object& value, int& parts) {
    if (!has_new_list(value)) return value;
    if (value.as<Either>())
        return distribute(
            arrays, value, [&](const Object& one) { return own_lists(one, parts); }, false);
    Tuple tuple = *value.as<Tuple>();
    Shape* shape =
        tuple.kind == Tuple::List ? &shape_here("List", nullptr, nullptr, ++parts) : nullptr;
    const int first_part = parts;
    for (Object& item : tuple.items) {
        if (shape) parts = first_part;  // the rows of a table are alike
        item = own_lists(item, parts);
    }
    if (shape && shape->is_noted(Shape::in_memory)) return in_memory(*shape, tuple.items);
    tuple.shape = shape;
    return tuple;
}

Object Lowering::in_memory(Shape& shape, const Objects& items) {
    const Value count = emitter.i64(std::ssize(items));
    if (items.empty() && shape.is_noted(Shape::resized))
        return list_over(shape,
                         {&shape.items(), emitter.context.literal(Scalar::Pointer, 0), count});
    const Reference memory = heap.make_items(shape.items(), count);
    if (items.size() > most_items_stored_one_by_one &&
        std::ranges::all_of(items, [](const Object& item) { return item.as<Number>(); })) {
        call_library("copy_items", {memory, python(emitter.i64(0)), Tuple{items}});
    } else {
        for (size_t k = 0; k < items.size(); ++k)
            heap.set_item(memory, emitter.i64(static_cast<int64_t>(k)),
                          storable(items[k], Texts::AtRunTime));
    }
    return list_over(shape, memory);
}

Object Lowering::list_over(Shape& shape, const Reference& items) {
    shape.note(Shape::in_memory);
    shape.items().merge(*items.shape);
    if (shape.has_count()) return Reference{&shape, items.address, items.count};
    const Reference list = heap.make(shape);
    heap.set(list, "items", items);
    heap.set(list, "length", python(items.count));
    return list;
}

Reference Lowering::items_of_list(const Object& list) {
    if (const auto* tuple = list.as<Tuple>())
        return items_of_list(in_memory(shape_here("List", nullptr, nullptr, -1), tuple->items));
    const Reference& own = *list.as<Reference>();
    if (own.shape->owner == "Items") return own;
    if (own.count) return {&own.shape->items(), own.address, own.count};
    Reference items = *heap.get(own, "items").as<Reference>();
    items.count = index_of(heap.get(own, "length"));
    return items;
}

Object Lowering::changing(const Object& list, bool resizes) {
    const auto* tuple = list.as<Tuple>();
    Shape* shape = tuple ? tuple->shape : list.as<Reference>()->shape;
    if (shape == nullptr)
        emitter.fail("this list cannot be changed in a kernel", "copy it with list()");
    shape->note(Shape::in_memory);
    shape->note("changes");
    if (resizes) {
        shape->note(Shape::resized);
        shape->items();
        shape->include("length", {{{.kind = Variant::Number, .weak = true}}});
    }
    // The rest of this attempt only serves to find the types of the items.
    if (tuple) {
        if (!invocation_.shapes->has_changed)
            emitter.fail("this list cannot be changed in a kernel", "copy it with list()");
        return in_memory(*shape, tuple->items);
    }
    if (list.as<Reference>()->count && resizes) return list_over(*shape, items_of_list(list));
    return list;
}

Object Lowering::lists_as_arrays(const Object& argument, bool is_index) {
    if (!has_list_in_memory(argument)) return argument;
    if (!argument.as<Tuple>())
        return call_library(is_index                   ? "list_as_index"
                            : frame_->has_static_types ? "typed_list_as_array"
                                                       : "list_as_array",
                            {argument});
    Tuple converted = *argument.as<Tuple>();
    for (size_t k = 0; k < converted.items.size(); ++k) {
        const Override site(emitter.site, {plan_.number(emitter.site), nullptr});
        converted.items[k] = lists_as_arrays(converted.items[k], is_index);
    }
    return converted;
}

bool Lowering::has_fixed_length(const Object& iterable) {
    if (!is_generator(iterable)) {
        if (is_object(iterable) && !is_record_of(iterable, "Keywords")) return false;
        const std::optional<Sequence> items =
            is_text(iterable) ? std::nullopt : as_sequence(iterable);
        return items && items->count().as_integer().value_or(INT64_MAX) <=
                            (items->has_tuple ? max_tuple_length : longest_unrolled_list);
    }
    const auto* generator = iterable.as<Function>();
    if (is_library(*generator->module)) return true;
    // Its first iterable is evaluated aside, in a copy of the frame that made it.
    const Override inside(frame_, &frames_.emplace_back(*generator->parent));
    Region aside = emitter.open(Region::Arm);
    bool is_fixed = true;
    emitter.within(aside,
                   [&] { is_fixed = has_fixed_length(evaluate((*generator->node->body[0])[1])); });
    // With a test or a second loop, the length may vary all the same.
    return is_fixed && !plan_.varying_lists.contains({generator->parent->site, generator->node});
}

Object Lowering::tuple_of_any_length(const Object& iterable) {
    const int site = plan_.number(emitter.site);
    if (plan_.long_tuples.contains(site)) return call_library("long_tuple", {iterable});
    const auto varies = [&] {
        plan_.long_tuples.insert(site);
        return Restart();
    };
    try {
        if (!frame_->is_library && is_object(iterable) && !has_fixed_length(iterable))
            throw varies();
        return Tuple{items_of(iterable)};
    } catch (const CompileError& error) {
        if (frame_->is_library || !error.problem.starts_with("the length of a tuple")) throw;
        throw varies();
    }
}

Object Lowering::list_from(const Object& iterable) {
    if (!has_fixed_length(iterable)) return call_library("gathered", {iterable});
    if (!is_generator(iterable) || is_library(*iterable.as<Function>()->module))
        return Tuple{items_of(iterable), Tuple::List};
    const Function& generator = *iterable.as<Function>();
    const auto give_up = [&] {
        plan_.varying_lists.insert({generator.parent->site, generator.node});
        throw Restart();
    };
    const Override settled(emitter.unsettled_loops, 0);
    try {
        const Object all = tuple_from(iterable);
        if (!all.as<Tuple>()) give_up();
        return Tuple{all.as<Tuple>()->items, Tuple::List};
    } catch (const CompileError&) {
        give_up();
        throw;
    }
}

}  // namespace lanefold::front
