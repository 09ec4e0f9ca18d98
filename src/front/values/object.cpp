#include "front/values/object.h"

#include <fmt/core.h>
#include <algorithm>
#include "front/types/shape.h"

namespace lanefold::front {
namespace {

struct DType {
    std::string_view name;
    std::string_view code;
    std::string_view letters;  // each is a code by itself
    std::string_view c_name;
};

// In the order of ir::Scalar.
constexpr DType dtypes[] = {{"bool", "b1", "?", "bool_"},
                            {"int8", "i1", "b", "byte"},
                            {"int16", "i2", "h", "short"},
                            {"int32", "i4", "i", "intc"},
                            {"int64", "i8", "lqnp", "intp"},
                            {"uint8", "u1", "B", "ubyte"},
                            {"uint16", "u2", "H", "ushort"},
                            {"uint32", "u4", "I", "uintc"},
                            {"uint64", "u8", "LQNP", "uint"},
                            {"float32", "f4", "f", "single"},
                            {"float64", "f8", "d", "double"},
                            {"float16", "f2", "e", "half"},
                            {"bfloat16", "bfloat16", "", "bfloat16"}};

std::string describe_symbol(const Symbol& symbol) {
    switch (symbol.kind) {
    case Symbol::None: return "None";
    case Symbol::Ellipsis: return "`...`";
    case Symbol::Unbound: return "no value";
    case Symbol::Text: return "a string";
    default: return fmt::format("`{}`", symbol.text);
    }
}

}  // namespace

Values Array::shape() const {
    Values extents;
    for (const Axis& axis : axes) extents.push_back(axis.extent);
    return extents;
}

Object none() { return Symbol{Symbol::None}; }
Object python(Value value) { return Number{value, true}; }
Object builtin(std::string name) { return Symbol{Symbol::Builtin, std::move(name)}; }
Object text(std::string value) { return Symbol{Symbol::Text, std::move(value)}; }

Object tuple_of(const Values& integers) {
    Tuple tuple;
    for (Value integer : integers) tuple.items.push_back(python(integer));
    return tuple;
}

bool is_symbol(const Object& object, Symbol::Kind kind) {
    const auto* symbol = object.as<Symbol>();
    return symbol && symbol->kind == kind;
}

Number item_of(const Array& array, Value element) {
    if (!array.has_python_items) return {element};
    const ir::Type type = element.type();
    if (type.is_bool() || type == Scalar::U64) return {element, true};
    return {cast(type.is_float() ? Scalar::F64 : Scalar::I64, element), true};
}

bool is_complex_dtype(const Object& object) {
    if (!is_symbol(object, Symbol::Builtin) && !is_symbol(object, Symbol::Text)) return false;
    const std::string& name = object.as<Symbol>()->text;
    const std::string_view last = std::string_view(name).substr(name.rfind('.') + 1);
    return last == "complex" || last == "complex64" || last == "complex128";
}

bool is_array(const Object& object) {
    return (is_complex(object) ? object.as<Tuple>()->items[0] : object).as<Array>() != nullptr;
}

bool is_buffer(const Object& object) {
    return object.as<Array>() && object.as<Array>()->exporter != Exporter::NumPy;
}

std::string_view dtype_name(Scalar scalar) { return dtypes[static_cast<int>(scalar)].name; }

Object dtype_named(std::string name) { return Symbol{Symbol::Builtin, std::move(name), true}; }

Object dtype_object(Scalar scalar) {
    return dtype_named(fmt::format("numpy.{}", dtype_name(scalar)));
}

std::optional<Scalar> dtype_of(const Object& object) {
    if (!is_symbol(object, Symbol::Builtin) && !is_symbol(object, Symbol::Text)) return {};
    std::string_view name = object.as<Symbol>()->text;
    for (const std::string_view prefix : {"numpy.", "builtins.", "<", "=", "|"}) {
        if (name.starts_with(prefix)) name.remove_prefix(prefix.size());
    }
    if (name == "int" || name == "int_" || name == "long") return Scalar::I64;
    if (name == "float") return Scalar::F64;
    for (const DType& dtype : dtypes) {
        const bool is_letter = name.size() == 1 && dtype.letters.find(name) != std::string::npos;
        if (name == dtype.name || name == dtype.code || name == dtype.c_name || is_letter) {
            return static_cast<Scalar>(&dtype - dtypes);
        }
    }
    return {};
}

bool is_list(const Object& object) { return library_class(object) == "List"; }
bool is_text(const Object& object) { return library_class(object) == "Text"; }

std::string_view library_class(const Object& object) {
    if (const auto* reference = object.as<Reference>()) return reference->shape->owner;
    if (const auto* tuple = object.as<Tuple>()) {
        if (tuple->is_sequence()) return tuple->kind == Tuple::List ? "List" : "Tuple";
        return tuple->fields.owner;
    }
    return is_symbol(object, Symbol::Text) ? "Text" : "";
}

static std::string describe_class(std::string_view owner) {
    constexpr std::pair<std::string_view, std::string_view> names[] = {
        {"Text", "a string"},
        {"List", "a list"},
        {"Dict", "a dict"},
        {"Keywords", "a dict"},
        {"OrderedDict", "an OrderedDict"},
        {"FunctionTable", "a dict of functions from outside"},
        {"Set", "a set"},
        {"FrozenSet", "a frozen set"},
        {"Deque", "a deque"},
        {"Times", "a datetime64 or timedelta64"},
        {"TextArray", "an array of strings"},
        {"Structured", "a structured array or record"},
        {"Closure", "a function"},
        {"Caught", "an exception"},
        {"Generator", "an iterator"},
        {"View", "a view of a dict"},
        {"LongTuple", "a tuple whose length is not a constant"}};
    const auto* found =
        std::ranges::find(names, owner, [](const auto& entry) { return entry.first; });
    return found != std::end(names) ? std::string(found->second) : fmt::format("a {}", owner);
}

std::string describe(const Object& object) {
    if (const auto* reference = object.as<Reference>()) {
        const Class* type = reference->shape->type;
        return type ? fmt::format("an object of type `{}`", type->name)
                    : describe_class(reference->shape->owner);
    }
    if (const auto* number = object.as<Number>()) {
        if (!number->weak) return fmt::format("a NumPy {}", dtype_name(number->scalar()));
        return number->type().is_bool()    ? "a bool"
               : number->type().is_float() ? "a float"
                                           : "an int";
    }
    if (const auto* array = object.as<Array>()) {
        return fmt::format("a {}-D array of {}", array->rank(), dtype_name(array->dtype()));
    }
    if (const auto* tuple = object.as<Tuple>()) {
        constexpr std::string_view names[] = {"a tuple", "a list", "a slice", "a complex number",
                                              "a range"};
        if (is_record_of(object, "Opaque")) return tuple->fields.names[0];
        if (tuple->kind == Tuple::Record) return describe_class(tuple->fields.owner);
        if (is_array(object)) return "a complex array";
        if (tuple->is_iterator()) return "an iterator";
        if (!tuple->is_sequence()) return std::string(names[tuple->kind]);
        return fmt::format("{} of length {}", names[tuple->kind], tuple->items.size());
    }
    if (const auto* either = object.as<Either>()) {
        std::string all;
        for (const Case& each : either->cases) {
            all += (all.empty() ? "either " : " or ") + describe(each.object);
        }
        return all;
    }
    if (const auto* function = object.as<Function>()) {
        return function->node->is(Syntax::Generator) ? "a generator" : "a function";
    }
    if (const auto* space = object.as<Namespace>()) return space->description;
    return object ? describe_symbol(*object.as<Symbol>()) : "nothing";
}

}  // namespace lanefold::front
