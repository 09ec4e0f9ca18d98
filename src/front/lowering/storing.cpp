// Makes objects fit to be stored.
#include <fmt/core.h>

#include <algorithm>

#include "front/lowering/lowering.h"
#include "front/syntax/unicode.h"
#include "front/values/integers.h"

namespace lanefold::front {
namespace {

bool changes_type(const Object& object, Texts texts) {
    if (const auto* number = object.as<Number>()) return number->excess || number->big;
    if (const auto* tuple = object.as<Tuple>())
        return is_record_of(object, "Caught") ||
               std::ranges::any_of(tuple->items,
                                   [&](const Object& item) { return changes_type(item, texts); });
    if (const auto* choice = object.as<Either>())
        return std::ranges::any_of(
            choice->cases, [&](const Case& each) { return changes_type(each.object, texts); });
    return object.as<Function>() || (texts == Texts::AtRunTime && is_symbol(object, Symbol::Text));
}

}  // namespace

Object record_of(std::string owner, std::vector<std::string> names, Objects items) {
    return Tuple{std::move(items), Tuple::Record, {std::move(names), nullptr, std::move(owner)}};
}

Object text_over(Value address, Value length) {
    return record_of("Text", {"codes"},
                     {view_of_memory(row_major_array(Scalar::U32, address, Values{length}), {}, "",
                                     c_order(1))});
}

bool is_object(const Object& object) {
    return object.as<Reference>() ||
           (object.as<Tuple>() && object.as<Tuple>()->kind == Tuple::Record);
}

Shape& Lowering::shape_here(const std::string& owner, Class* type, const Node* code, int part) {
    const void* identity = type ? static_cast<const void*>(type) : code;
    Shape*& shape = plan_.shapes[{plan_.number(emitter.site), owner, identity, part}];
    if (shape == nullptr) shape = &invocation_.shapes->make(owner, type, code);
    return *shape;
}

Object Lowering::text_at_run_time(const Object& given) {
    if (!is_symbol(given, Symbol::Text)) return given;
    Values codes;
    for (const char32_t code : code_points(given.as<Symbol>()->text))
        codes.push_back(emitter.context.integer(Scalar::U32, code));
    const Value count = emitter.i64(std::ssize(codes));
    // Even an empty table has an address that can be read.
    if (codes.empty()) codes.push_back(emitter.context.integer(Scalar::U32, 0));
    return text_over(address_of(memory_of(table(Scalar::U32, codes))), count);
}

Object Lowering::storable(const Object& object, Texts texts) {
    if (const auto* number = object.as<Number>()) {
        if (number->is_unsigned_int() || (!number->excess && !number->big)) return object;
        check_int_fits(emitter, eq(excess_of(*number), 0));
        return Number{.value = low_of(*number), .weak = true, .subclass = number->subclass};
    }
    if (const auto* array = object.as<Array>()) arrays.materialize(*array);
    if (const auto* function = object.as<Function>())
        return function->node->is(Syntax::Generator) && function->parent
                   ? storable(outside_a_fold(object), texts)
                   : closure_of(*function);
    if (const auto* outside = object.as<Namespace>();
        outside && texts == Texts::AtRunTime && is_instance(*outside))
        outside->resolver->share();
    if (is_record_of(object, "Caught")) return as_python_exception(object);
    if (const auto* tuple = object.as<Tuple>()) {
        Tuple stored = *tuple;
        for (Object& item : stored.items)
            item = storable(item, tuple->kind == Tuple::Record ? Texts::Constant : texts);
        return stored;
    }
    if (const auto* choice = object.as<Either>()) {
        const auto each_case = [&](const Object& one) { return storable(one, texts); };
        if (changes_type(object, texts)) return distribute(arrays, object, each_case, false);
        for (const Case& each : choice->cases) each_case(each.object);
    }
    return texts == Texts::AtRunTime ? text_at_run_time(object) : object;
}

}  // namespace lanefold::front
