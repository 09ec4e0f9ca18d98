// Generic functions, which choose their code by the types of their arguments.
//
// The types are written as a Python literal, which the generic's resolver takes for a name.
// lanefold/_generics.py reads it. The answer is what to call, or else a text that says why not.
#include <fmt/format.h>

#include <algorithm>

#include "front/lowering/lowering.h"
#include "front/values/static_rules.h"

namespace lanefold::front {
namespace {

std::string quoted(std::string_view text) {
    std::string literal = "'";
    for (const char c : text) {
        const bool is_special = c == '\'' || c == '\\' || static_cast<unsigned char>(c) < ' ';
        literal += is_special ? fmt::format("\\x{:02x}", static_cast<int>(c)) : std::string(1, c);
    }
    return literal + "'";
}

char layout_of(const Array& array) {
    const Order order = order_of(array);
    if (array.rank() == 0) return 'C';
    if (!array.buffer->memory) return order.axes[0] == 0 ? 'C' : 'F';
    const auto strides = strides_of(memory_of(array));
    const int64_t item = ir::Type(array.dtype()).bytes() * (order.is_part ? 2 : 1);
    if (strides.back().as_integer() == item) return 'C';
    return strides.front().as_integer() == item ? 'F' : 'A';
}

std::string type_text(Lowering& in, const Object& object);

std::string type_texts(Lowering& in, const Objects& objects) {
    std::string all = "(";
    for (const Object& object : objects) all += type_text(in, object) + ",";
    return all + ")";
}

// Of a list, or nothing. One in memory has only samples, in which no link can be followed.
Objects first_item(Lowering& in, const Object& list) {
    const bool is_in_memory = list.as<Reference>() != nullptr;
    const Object items =
        is_in_memory ? in.call(builtin(".intrinsics.samples_of"), Objects{list}) : list;
    if (items.as<Tuple>()->items.empty()) return {};
    const Object& first = items.as<Tuple>()->items[0];
    const bool is_plain =
        first.as<Number>() || is_array(first) || is_complex(first) || is_text(first);
    return is_plain || !is_in_memory ? Objects{first} : Objects{};
}

// A class of the caller's may tell more of itself than its name.
std::string class_text(Class& type) {
    const std::optional<Datum> key = type.member("__lanefold_type__");
    return quoted(key ? key->items[1].text : type.name);
}

std::string numeric_text(Lowering& in, const Object& object) {
    const Object part = is_complex(object) ? object.as<Tuple>()->items[0] : object;
    const auto* array = part.as<Array>();
    const auto* number = cases_of(in.emitter.context, part)[0].object.as<Number>();
    const ir::Type type = array ? array->dtype() : number->scalar();
    const std::string dtype = is_complex(object) ? fmt::format("complex{}", 2 * type.bits())
                                                 : std::string(dtype_name(type.scalar));
    if (array != nullptr)
        return fmt::format("('array','{}',{},'{}',{})", dtype, array->rank(), layout_of(*array),
                           array->buffer->read_only.empty() ? "False" : "True");
    const auto constant = number->weak ? integer_constant(*number) : std::nullopt;
    return constant ? fmt::format("('number','{}',{})", dtype, *constant)
                    : fmt::format("('number','{}')", dtype);
}

std::string type_text(Lowering& in, const Object& object) {
    if (object.as<Number>() || is_array(object) || is_complex(object))
        return numeric_text(in, object);
    if (is_none(object)) return "('none',)";
    if (is_symbol(object, Symbol::Text))
        return fmt::format("('text',{})", quoted(object.as<Symbol>()->text));
    if (is_symbol(object, Symbol::Builtin))
        return fmt::format("('builtin',{})", quoted(object.as<Symbol>()->text));
    if (const auto* choice = object.as<Either>()) {
        Objects cases;
        for (const Case& each : choice->cases) cases.push_back(each.object);
        return fmt::format("('either',{})", type_texts(in, cases));
    }
    if (is_list(object)) return fmt::format("('list',{})", type_texts(in, first_item(in, object)));
    if (is_record_of(object, "TextArray"))
        return fmt::format("('texts',{})", object.as<Tuple>()->items[0].as<Array>()->rank() - 1);
    if (library_class(object) == "Dict") {
        const auto first_of = [&](const char* field) {
            return type_texts(in, first_item(in, in.heap.get(*object.as<Reference>(), field)));
        };
        return fmt::format("('dict',{},{})", first_of("stored_keys"), first_of("stored_values"));
    }
    if (const auto* tuple = object.as<Tuple>(); tuple && tuple->kind == Tuple::Plain) {
        std::string fields;
        for (const std::string& field : tuple->fields.names) fields += quoted(field) + ",";
        return fmt::format("('tuple',{},({}))", type_texts(in, tuple->items), fields);
    }
    if (const auto* tuple = object.as<Tuple>(); tuple && tuple->kind == Tuple::Slice)
        return "('slice',)";
    if (const auto* reference = object.as<Reference>(); reference && reference->shape->type)
        return fmt::format("('instance',{})", class_text(*reference->shape->type));
    const auto* space = object.as<Namespace>();
    if (object.as<Function>() || (space && is_generic(*space))) return "('function',)";
    if (space && space->type)
        return fmt::format("('{}',{})", is_instance(*space) ? "instance" : "class",
                           class_text(*space->type));
    return is_text(object) ? "('text',)" : fmt::format("('other',{})", quoted(describe(object)));
}

}  // namespace

bool is_generic(const Namespace& object) { return object.description == "a generic function"; }

static Object call_chosen(Lowering& in, const Namespace& generic, Arguments arguments,
                          bool may_decline) {
    if (arguments.spread || ends_in_a_spread(arguments))
        in.emitter.fail("this function needs the types of its arguments, which `*` or `**` hides",
                        "name each argument");
    std::string keywords;
    for (auto& [keyword, value] : arguments.keywords) {
        value = in.static_typing.with_one_type(value);
        keywords += fmt::format("{}:{},", quoted(keyword), type_text(in, value));
    }
    for (Object& value : arguments.positional) value = in.static_typing.with_one_type(value);
    const std::string types =
        fmt::format("({},{{{}}})", type_texts(in, arguments.positional), keywords);

    const Datum chosen = generic.resolver->find(types).value();
    if (chosen.kind == Datum::Kind::Text) {
        if (may_decline) return {};
        in.emitter.fail(chosen.text);
    }
    const Object result = in.call(in.import(chosen, "the function"), std::move(arguments));
    in.static_typing.end_expression(result);
    return in.frame().has_static_types || in.frame().is_library ? result : as_pythons(in, result);
}

Object call_generic(Lowering& in, const Namespace& generic, Arguments arguments, bool may_decline) {
    return in.static_typing.over_all_rounds(arguments.positional, [&](const Objects& positional) {
        return call_chosen(in, generic, {positional, arguments.keywords, arguments.spread},
                           may_decline);
    });
}

Object as_pythons(Lowering& in, const Object& result) {
    Object value = in.static_typing.with_one_type(result);
    if (const auto* number = value.as<Number>()) return as_pythons(*number);
    if (value.as<Either>())
        return distribute(
            in.arrays, value, [&](const Object& one) { return as_pythons(in, one); }, false);
    if (!is_sequence(value) && (!is_complex(value) || is_array(value))) return value;
    Tuple tuple = *value.as<Tuple>();
    for (Object& item : tuple.items) item = as_pythons(in, item);
    return tuple;
}

}  // namespace lanefold::front
