#include "front/lowering/type_tests.h"

#include <fmt/core.h>

#include <algorithm>

#include "front/lowering/builtins.h"
#include "front/lowering/lowering.h"
#include "front/values/mixed_types.h"

namespace lanefold::front {
namespace {

using TypeNames = std::vector<std::string>;

TypeNames types_of_number(const Number& number) {
    const ir::Type type = number.type();
    if (number.weak && type.is_bool()) return {"builtins.bool", "builtins.int"};
    if (number.weak) return {type.is_float() ? "builtins.float" : "builtins.int"};
    if (type == Scalar::BF16) return {"ml_dtypes.bfloat16", "numpy.generic"};
    TypeNames names{symbol_text(dtype_object(type.scalar)), "numpy.generic"};
    if (type.is_float()) names.insert(names.end(), {"numpy.floating", "numpy.inexact"});
    if (type.is_integer()) {
        names.insert(names.end(), {"numpy.integer", type.is_signed() ? "numpy.signedinteger"
                                                                     : "numpy.unsignedinteger"});
    }
    if (!type.is_bool()) names.emplace_back("numpy.number");
    if (type == Scalar::F64) names.emplace_back("builtins.float");
    return names;
}

TypeNames types_of_complex(const Number& part) {
    if (part.weak) return {"builtins.complex"};
    const bool is_double = part.type() == Scalar::F64;
    TypeNames names{is_double ? "numpy.complex128" : "numpy.complex64", "numpy.complexfloating",
                    "numpy.inexact", "numpy.number", "numpy.generic"};
    if (is_double) names.emplace_back("builtins.complex");
    return names;
}

TypeNames types_of_array(Exporter exporter) {
    switch (exporter) {
    case Exporter::NumPy: return {"numpy.ndarray"};
    case Exporter::Bytes: return {"builtins.bytes"};
    case Exporter::MemoryView: return {"builtins.memoryview"};
    case Exporter::ByteArray: return {"builtins.bytearray"};
    case Exporter::TypedArray: return {"array.array"};
    case Exporter::MappedFile: return {"mmap.mmap"};
    default: return {};
    }
}

// And not an instance of it.
bool is_a_type(const Object& object) {
    const auto* given = object.as<Namespace>();
    return given && given->type &&
           (is_class(object) || given->description.starts_with("the named tuple ") ||
            given->description == fmt::format("`{}`", given->type->name));
}

const Class* users_class_of(const Object& object) {
    if (const auto* reference = object.as<Reference>()) return reference->shape->type;
    if (const auto* given = object.as<Namespace>())
        return is_a_type(object) ? nullptr : given->type;
    return class_of(object);
}

// `python_types_of` knows every value of such a type.
bool is_a_type_of_data(std::string_view name) {
    constexpr std::string_view others[] = {"type",     "map",   "filter", "zip",   "enumerate",
                                           "reversed", "dtype", "ufunc",  "nditer"};
    const std::string_view module = name.substr(0, name.rfind('.'));
    return (module == "builtins" || module == "numpy" || module == "collections") &&
           std::ranges::count(others, name.substr(module.size() + 1)) == 0;
}

[[noreturn]] void refuse_test(Lowering& in, const Object& object, std::string_view type) {
    in.emitter.fail(
        fmt::format("a kernel cannot tell whether {} is a `{}`", describe(object), type),
        "test for a plain class, or a type of numbers, arrays or containers");
}

bool is_of_class(Lowering& in, const Object& object, const Class& wanted) {
    const Class* own = users_class_of(object);
    const TypeNames names = own ? TypeNames() : python_types_of(in, object);
    const std::optional<bool> answer = wanted.takes(own, names.empty() ? "" : names[0]);
    if (!answer) refuse_test(in, object, wanted.name);
    return *answer;
}

bool is_of_type(Lowering& in, const Object& object, const Object& type) {
    if (const auto* types = type.as<Tuple>()) {
        return std::ranges::any_of(types->items,
                                   [&](const Object& one) { return is_of_type(in, object, one); });
    }
    if (is_a_type(type)) return is_of_class(in, object, *type.as<Namespace>()->type);
    if (!is_symbol(type, Symbol::Builtin)) {
        in.emitter.fail(fmt::format("isinstance cannot test for {}", describe(type)),
                        "test for a type of Python or NumPy");
    }
    std::string name = symbol_text(type);
    if (const auto dtype = dtype_of(type); dtype && !name.starts_with("builtins."))
        name = types_of_number({in.emitter.context.literal(*dtype, 0)})[0];
    if (const Class* own = users_class_of(object); own && !object.as<Number>() && !is_array(object))
        return own->derives_from(name);
    const TypeNames names = python_types_of(in, object);
    if (names.empty() && !is_a_type_of_data(name)) refuse_test(in, object, name);
    return std::ranges::count(names, name) > 0;
}

}  // namespace

TypeNames python_types_of(Lowering& in, const Object& object) {
    if (const auto* number = object.as<Number>()) return types_of_number(*number);
    if (const auto* array = object.as<Array>()) return types_of_array(array->exporter);
    if (is_array(object)) return {"numpy.ndarray"};
    if (is_complex(object)) {
        const Object real = cases_of(in.emitter.context, object.as<Tuple>()->items[0])[0].object;
        return types_of_complex(*real.as<Number>());
    }
    if (is_object(object)) {
        TypeNames names;
        const Object all =
            users_class_of(object) ? Object() : in.call_special(object, "__classes__");
        for (const Object& name : all ? all.as<Tuple>()->items : Objects())
            names.push_back(symbol_text(name));
        return names;
    }
    if (const auto* tuple = object.as<Tuple>()) {
        constexpr const char* names[] = {"builtins.tuple", "builtins.list", "builtins.slice", "",
                                         "builtins.range"};
        return tuple->is_iterator() ? TypeNames() : TypeNames{names[tuple->kind]};
    }
    if (is_symbol(object, Symbol::Text)) return {"builtins.str"};
    if (is_none(object)) return {"types.NoneType"};
    const auto* function = object.as<Function>();
    if (function && function->self.empty() && !is_generator(object) &&
        !is_library(*function->module))
        return {"types.FunctionType"};
    return {};
}

Object builtin_type_of(Lowering& in, const Object& object) {
    // These may be of a subclass that the kernel was not told of.
    if (is_array(object) || is_text(object)) return {};
    const bool is_named = object.as<Tuple>() && !is_complex(object) && !is_object(object) &&
                          !object.as<Tuple>()->fields.names.empty();
    const TypeNames names = users_class_of(object) ? TypeNames() : python_types_of(in, object);
    if (is_named || names.empty() || !is_a_type_of_data(names[0])) return {};
    return in.resolve_builtin(names[0]);
}

std::optional<bool> builtin_type_has(Lowering& in, const Object& object, const std::string& name) {
    const TypeNames types = users_class_of(object) ? TypeNames() : python_types_of(in, object);
    const auto& lacks = in.invocation().lacks_attribute;
    // Python answers for types that it has, and whose instances have no attributes of their own.
    if (types.empty() || !lacks || !lacks(types[0], "?")) return {};
    if (is_array(object) && in.has_derived_arrays()) return {};
    if (!lacks(types[0], name)) return true;
    return is_text(object) ? std::nullopt : std::optional(false);  // it may be of a subclass
}

Object isinstance(Lowering& in, const Objects& arguments) {
    ir::Context& context = in.emitter.context;
    Value found = context.boolean(false);
    bool is_always = true;
    for (const Case& each : cases_of(context, with_complex_cases(context, arguments[0]))) {
        const bool matches = is_of_type(in, each.object, arguments[1]);
        if (matches) found = found | each.when;
        is_always &= matches;
    }
    return python(is_always ? context.boolean(true) : found);
}

void require_attribute(Lowering& in, const Object& object, const std::string& name) {
    const TypeNames types = users_class_of(object) ? TypeNames() : python_types_of(in, object);
    const auto& lacks = in.invocation().lacks_attribute;
    if (!types.empty() && lacks && lacks(types[0], name))
        in.emitter.fail(fmt::format("{} has no attribute `{}`", describe(object), name), {},
                        "AttributeError");
}

void refuse_attribute(Lowering& in, const Object& object, const std::string& name,
                      std::string_view noun, std::string_view advice) {
    require_attribute(in, object, name);
    in.emitter.fail(fmt::format("the {} `{}` is not supported on {}", noun, name, describe(object)),
                    advice);
}

}  // namespace lanefold::front
