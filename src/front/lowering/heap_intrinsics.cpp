// The primitives on which the library's containers, strings and iterators are built.
// library/intrinsics.pyi describes each one.
#include <fmt/core.h>

#include "front/lowering/builtins.h"
#include "front/lowering/lowering.h"

namespace lanefold::front {
namespace {

Shape& shape_of(const Object& object) { return *object.as<Reference>()->shape; }
Object truth(Lowering& in, bool value) { return python(in.emitter.context.boolean(value)); }

Object new_items(Lowering& in, const Objects& x) {
    const bool is_more = x.size() > 1 && x[1].as<Reference>();
    Shape& shape = is_more ? shape_of(x[1]) : in.shape_here("Items");
    if (x.size() > 1 && !is_more) shape.include("item", stored_type(x[1]));
    return in.heap.make_items(shape, in.index_of(x[0]), x.size() > 1 && !is_more);
}

Object no_items(Lowering& in, const Objects& /*x*/) {
    return Reference{&in.shape_here("Items"), in.emitter.context.literal(Scalar::Pointer, 0),
                     in.emitter.i64(0)};
}

Object first_items(Lowering& in, const Objects& x) {
    Reference items = *x[0].as<Reference>();
    items.count = in.index_of(x[1]);
    return items;
}

Object samples_of(Lowering& in, const Objects& x) {
    Shape& shape = *in.items_of_list(x[0]).shape;
    shape.field("item");
    shape.layout();
    Tuple samples;
    for (const Variant& variant : shape.field("item").type.variants) {
        Leaves leaves;
        variant.add_leaves(leaves);
        Values zeros;
        for (const Leaf& leaf : leaves) zeros.push_back(in.emitter.context.literal(leaf.scalar, 0));
        samples.items.push_back(from_leaves(in.emitter, {{variant}}, zeros));
    }
    return samples;
}

Object is_plain_int(Lowering& in, const Objects& x) {
    const auto* number = x[0].as<Number>();
    return truth(in, number && number->type().is_integer() && !number->subclass &&
                         !number->is_unsigned_int());
}

Object call_foreign(Lowering& in, const Objects& x) {
    in.require_python("a call of a C function");
    ir::Statement call{ir::Kind::Call, {in.index_of(x[0])}};
    call.callee = ir::Callee::Foreign;
    for (const Object& argument : std::span(x).subspan(2)) {
        const auto* array = argument.as<Array>();
        if (array != nullptr) in.arrays.materialize(*array, "a C function takes it");
        call.operands.push_back(array ? address_of(memory_of(*array))
                                      : argument.as<Number>()->value);
    }
    if (!is_none(x[1])) call.results = {in.emitter.context.variable(*dtype_of(x[1]))};
    const Values results = in.emitter.builder().append(std::move(call)).results;
    in.arrays.note_write_to_any();
    return results.empty() ? none() : Number{results[0]};
}

Object subscript_as_users(Lowering& in, const Objects& x) {
    const Override checked(in.checks_subscripts_in, &in.frame());
    if (x.size() == 2) return in.get_item(x[0], x[1]);
    in.set_item(x[0], x[1], x[2]);
    return none();
}

Object new_record(Lowering& /*in*/, const Objects& x) {
    std::vector<std::string> names;
    for (const Object& name : x[1].as<Tuple>()->items) names.push_back(symbol_text(name));
    return record_of(symbol_text(x[0]), std::move(names), {x.begin() + 2, x.end()});
}

Object codes_of(Lowering& in, const Objects& x) {
    if (!is_text(x[0]))
        in.emitter.type_error(fmt::format("a string is needed here, not {}", describe(x[0])));
    return in.text_at_run_time(x[0]).as<Tuple>()->items[0];
}

Object is_stepped(Lowering& in, const Objects& x) {
    Region aside = in.emitter.open(Region::Arm);
    bool holds = false;
    in.emitter.within(aside, [&] { holds = !in.as_sequence(x[0]); });
    return truth(in, holds);
}

Object result_dtypes(Lowering& in, const Objects& x) {
    Region aside = in.emitter.open(Region::Arm);
    Object result;
    in.emitter.within(aside, [&] { result = in.call(x[0], Objects(x.begin() + 1, x.end())); });
    Tuple dtypes;
    for (const Object& item : is_sequence(result) ? result.as<Tuple>()->items : Objects{result}) {
        Objects cases;
        for (const Case& each : cases_of(in.emitter.context, item)) cases.push_back(each.object);
        dtypes.items.push_back(in.call(builtin("numpy.result_type"), cases));
    }
    return dtypes;
}

Object item_at(Lowering& in, const Objects& x) {
    const Sequence items = in.sequence(x[0]);
    return items.item(items.begin + in.index_of(x[1]));
}

Object special(Lowering& in, const Objects& x) {
    const Object bound = in.method(x[0], symbol_text(x[1]));
    return bound ? bound : none();
}

Object identity(Lowering& in, const Objects& x) {
    return Number{x[0].as<Reference>() ? cast(Scalar::U64, x[0].as<Reference>()->address)
                                       : in.emitter.context.integer(Scalar::U64, 0)};
}

constexpr size_t most_arguments = 64;

constexpr Native heap_table[] = {
    {".intrinsics.new_object", 1, 1,
     [](Lowering& in, const Objects& x) -> Object {
         return in.heap.make(in.shape_here(symbol_text(x[0])));
     }},
    {".intrinsics.new_record", 2, most_arguments, new_record, true},
    {".intrinsics.new_items", 1, 2, new_items, true},
    {".intrinsics.no_items", 0, 0, no_items},
    {".intrinsics.first_items", 2, 2, first_items, true},
    {".intrinsics.list_over", 1, 1,
     [](Lowering& in, const Objects& x) {
         return in.list_over(in.shape_here("List"), *x[0].as<Reference>());
     }},
    {".intrinsics.items_of", 1, 1,
     [](Lowering& in, const Objects& x) -> Object { return in.items_of_list(x[0]); }},
    {".intrinsics.changing", 1, 1,
     [](Lowering& in, const Objects& x) { return in.changing(x[0], false); }},
    {".intrinsics.resizing", 1, 1,
     [](Lowering& in, const Objects& x) { return in.changing(x[0], true); }},
    {".intrinsics.samples_of", 1, 1, samples_of},
    {".intrinsics.is_plain_int", 1, 1, is_plain_int},
    {".intrinsics.is_frozen", 1, 1,
     [](Lowering& in, const Objects& x) { return truth(in, is_list(x[0]) && x[0].as<Tuple>()); }},
    {"builtins.type", 1, 1,
     [](Lowering& in, const Objects& x) { return in.attribute(x[0], "__class__"); }},
    {".intrinsics.note", 2, 2,
     [](Lowering&, const Objects& x) {
         shape_of(x[0]).note(symbol_text(x[1]));
         return none();
     }},
    {".intrinsics.is_noted", 2, 2,
     [](Lowering& in, const Objects& x) {
         return truth(in, shape_of(x[0]).is_noted(symbol_text(x[1])));
     }},
    {".intrinsics.class_name", 1, 1,
     [](Lowering&, const Objects& x) { return text(std::string(library_class(x[0]))); }},
    {".intrinsics.call_sharing", 2, most_arguments,
     [](Lowering& in, const Objects& x) {
         return in.call_sharing(*x[0].as<Function>(), {{x.begin() + 1, x.end()}});
     },
     true},
    {".intrinsics.special", 2, 2, special},
    {".intrinsics.identity", 1, 1, identity},
    {".intrinsics.codes_of", 1, 1, codes_of},
    {".intrinsics.is_stepped", 1, 1, is_stepped},
    {".intrinsics.count_of", 1, 1,
     [](Lowering& in, const Objects& x) { return python(in.sequence(x[0]).count()); }},
    {".intrinsics.item_at", 2, 2, item_at},
    {".intrinsics.started", 1, 1,
     [](Lowering& in, const Objects& x) { return in.start_generator(*x[0].as<Function>(), {}); }},
    {".intrinsics.advance", 1, 1,
     [](Lowering& in, const Objects& x) { return python(in.advance(*x[0].as<Reference>())); }},
    {".intrinsics.current", 1, 1,
     [](Lowering& in, const Objects& x) { return in.attribute(x[0], "<value>"); }},
    {".intrinsics.checked_item", 2, 2, subscript_as_users, true},
    {".intrinsics.assign_checked", 3, 3, subscript_as_users, true},
    {".intrinsics.drawn_ahead", 2, 2,
     [](Lowering& in, const Objects& x) { return in.drawn_ahead(x[0], symbol_text(x[1])); }},
    {".intrinsics.draw_in_turn", 0, 0,
     [](Lowering& in, const Objects&) {
         in.draw_in_turn();
         return none();
     }},
    {".intrinsics.call_foreign", 2, most_arguments, call_foreign},
    {".intrinsics.ask", 2, most_arguments,
     [](Lowering& in, const Objects& x) {
         return in.ask(symbol_text(x[0]), x[1].as<Tuple>()->items, Tuple{{x.begin() + 2, x.end()}});
     },
     true},
    {"lanefold.result_dtypes", 1, most_arguments, result_dtypes},
    {"builtins.super", 0, 2, [](Lowering& in, const Objects& x) { return in.parent_of(x); }},
    {"builtins.hash", 1, 1,
     [](Lowering& in, const Objects& x) {
         if (in.frame().function.node->text != "__hash__")
             in.emitter.fail("a kernel can call `hash` only in a `__hash__` method");
         return in.call_library("hash_for_a_method", x);
     }},
};

}  // namespace

std::span<const Native> heap_intrinsics() { return heap_table; }

}  // namespace lanefold::front
