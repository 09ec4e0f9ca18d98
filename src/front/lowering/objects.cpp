// The caller's objects: their attributes, classes of named tuples, members of enums, and callables.
#include <fmt/core.h>

#include <algorithm>

#include "front/lowering/builtins.h"
#include "front/lowering/lowering.h"
#include "ir/effects.h"
#include "ir/walk.h"

namespace lanefold::front {
namespace {

// The defaults are those of the last fields.
void set_fields(Emitter& emitter, Tuple& record, const Arguments& arguments,
                const std::function<Objects()>& defaults = {}) {
    const std::vector<std::string>& names = record.fields.names;
    std::vector<bool> is_set(record.items.size());
    if (arguments.positional.size() > is_set.size()) {
        emitter.type_error(fmt::format("this named tuple has {} fields", is_set.size()));
    }
    for (size_t k = 0; k < arguments.positional.size(); ++k) {
        record.items[k] = arguments.positional[k];
        is_set[k] = true;
    }
    for (const auto& [name, value] : arguments.keywords) {
        const size_t k = std::find(names.begin(), names.end(), name) - names.begin();
        if (k == is_set.size() || is_set[k]) {
            emitter.type_error(fmt::format("the field `{}` is unknown, or given twice", name));
        }
        record.items[k] = value;
    }
    for (size_t k = 0; k < record.items.size(); ++k) {
        if (record.items[k]) continue;
        const Objects last = defaults();
        if (k + last.size() < names.size())
            emitter.type_error(fmt::format("the field `{}` is not given", names[k]));
        record.items[k] = last[k + last.size() - names.size()];
    }
}

// Whether a store may have run by the time that control is here.
bool may_follow_store(const Emitter& emitter) {
    return std::ranges::any_of(emitter.regions, [](const Region* region) {
        return region->kind != Region::Arm || ir::effects(region->block).writes;
    });
}

Object of_class(Lowering& in, const Objects& x) {
    return Tuple{in.items_of(x[1]), Tuple::Plain, x[0].as<Tuple>()->fields};
}

Object have_one_class(Lowering& in, const Objects& x) {
    return python(in.emitter.context.boolean(x[0].as<Tuple>()->fields == x[1].as<Tuple>()->fields));
}

constexpr Native object_table[] = {
    {".intrinsics.of_class", 2, 2, of_class},
    {".intrinsics.have_one_class", 2, 2, have_one_class},
};

}  // namespace

bool is_instance(const Namespace& object) { return object.description.starts_with("an object "); }

bool is_class(const Object& object) {
    return object.as<Namespace>() && object.as<Namespace>()->description.starts_with("the class ");
}

std::span<const Native> object_natives() { return object_table; }

Object Lowering::object_attribute(const Namespace& object, const std::string& name) {
    if (name == "_make" && object.description.starts_with("the named tuple ")) {
        Function make = *import(*find_in_library("named_tuple_from"), name).as<Function>();
        make.self = {object};
        return make;
    }
    const std::optional<Datum> datum = object.resolver->find(name);
    if (!datum) {
        emitter.fail(fmt::format("{} has no attribute `{}`", object.description, name), {},
                     "AttributeError");
    }
    if (datum->kind == Datum::Kind::Getter) return follow_getter(object, name, *datum);
    if (datum->is_precomputed && may_follow_store(emitter)) {
        object.resolver->refuse_if_changed(
            name,
            CompileError(*emitter.place().source, emitter.place().at,
                         fmt::format("`{}` is computed by code that a kernel cannot run, from "
                                     "an array that this kernel writes",
                                     name),
                         "write its getter in the kernel language, or read it before the call"));
    }
    return import(*datum, name);
}

Object Lowering::follow_getter(const Namespace& object, const std::string& name,
                               const Datum& getter) {
    if (getter.items.empty()) object.resolver->cannot_follow(name, "it is not a plain function");
    try {
        // No variable of a loop reaches the getter, so an error in it need not wait for their
        // types.
        const Override settled(emitter.unsettled_loops, 0);
        const Override<std::exception_ptr> no_error(emitter.pending_error, nullptr);
        Objects arguments;
        for (const Datum& item : std::span(getter.items).subspan(1))
            arguments.push_back(import(item, name));
        return call(import(getter.items[0], name), std::move(arguments));
    } catch (const CompileError& error) {
        object.resolver->cannot_follow(name, error.problem);
        throw;
    }
}

// Gives nothing unless the object is a number or a tuple whose class defines the attribute.
Object Lowering::own_attribute(const Object& object, const std::string& name) {
    Class* type = frame_->is_library ? nullptr : class_of(object);
    const std::optional<Datum> own = type ? type->find(name) : std::nullopt;
    if (!own) return {};
    if (own->kind == Datum::Kind::Getter) return call(import(own->items[0], name), Objects{object});
    if (own->kind == Datum::Kind::None) {
        emitter.fail(fmt::format("`{}.{}` is not a plain method or property", type->name, name),
                     "read it outside the kernel, and pass the result in");
    }
    Function method = *import(*own, name).as<Function>();
    method.self = {object};
    return method;
}

// Gives nothing unless one side's class has its own `==` or `!=`, with source.
Object Lowering::compare_objects(std::string_view symbol, const Object& left, const Object& right) {
    for (const Object* self : {&left, &right}) {
        const auto* object = self->as<Namespace>();
        if (!object || !object->type || !is_instance(*object)) continue;
        for (const std::string name : {symbol == "==" ? "__eq__" : "__ne__", "__eq__"}) {
            const std::optional<Datum> method = object->type->find(name);
            if (!method || method->kind != Datum::Kind::Function) continue;
            const Object result =
                call(import(*method, name), Objects{*self, self == &left ? right : left});
            return symbol == "!=" && name == "__eq__" ? python(negate(test(result))) : result;
        }
    }
    return {};
}

Object Lowering::call_object(const Namespace& callee, Arguments arguments) {
    if (is_generic(callee)) return call_generic(*this, callee, std::move(arguments));
    if (callee.description.ends_with("cached function")) return call_cached(callee, arguments);
    if (callee.description.starts_with("the named tuple ")) {
        Tuple record{.fields = {.type = callee.type}};
        for (const Object& field : items_of(attribute(callee, "_fields"))) {
            record.fields.names.push_back(field.as<Symbol>()->text);
        }
        record.items.resize(record.fields.names.size());
        if (ends_in_a_spread(arguments)) {
            Objects& given = arguments.positional;
            const Object items = given.back().as<Tuple>()->items[0];
            given.pop_back();
            const size_t known = given.size() + arguments.keywords.size();
            for (const Object& item : unpack(items, std::max(record.items.size(), known) - known))
                given.push_back(item);
        }
        set_fields(emitter, record, arguments, [&] {
            return items_of(
                import(callee.type->member("__lanefold_defaults__")->items[1], "defaults"));
        });
        return record;
    }
    if (const Object members = members_of_enum(callee); members && arguments.keywords.empty())
        return call_library("member_with", {members, Tuple{arguments.positional}});
    // A class's `__call__` is a new object at each read, so no later call would find its version.
    if (const auto method = is_instance(callee) ? callee.resolver->find("__call__") : std::nullopt;
        method && method->kind == Datum::Kind::Function && !method->items.empty()) {
        return call(import(*method, "__call__"), std::move(arguments));
    }
    if (callee.type && callee.description.starts_with("the class "))
        return construct(*callee.type, std::move(arguments));
    emitter.fail(fmt::format("a kernel cannot call {}", callee.description),
                 "call it outside the kernel, or write it in Python with `def` or `lambda`");
}

// Python keeps its entries to itself, so the kernel has its own, which last for one call. That
// shows only if the function has effects.
Object Lowering::call_cached(const Namespace& callee, const Arguments& arguments) {
    const void* identity = callee.resolver->identity();
    const size_t number = std::ranges::find(plan_.cached, identity) - plan_.cached.begin();
    if (number == plan_.cached.size()) {
        plan_.cached.push_back(identity);
        throw Restart();
    }
    const auto effects = [&] {
        return std::pair(invocation_.shapes->has_changed_callers(),
                         std::ranges::count(lowered_.requests, "print", &Request::name));
    };
    const auto before = effects();
    Arguments all = arguments;
    const bool is_typed = callee.description == "a typed cached function";
    all.positional.insert(all.positional.begin(),
                          {caches_[number], attribute(callee, "__wrapped__"),
                           python(emitter.context.boolean(is_typed))});
    Object result = call(resolve_builtin(".caches.call_of_callers"), std::move(all));
    if (effects() != before) {
        emitter.unsettled_loops = 0;
        emitter.fail(
            "a cached function that prints, or changes the caller's objects, would do so "
            "again in each call of the kernel",
            "define it inside the kernel, or keep its results in a dict");
    }
    return result;
}

Object Lowering::replace_fields(Tuple record, const Arguments& arguments) {
    if (!arguments.positional.empty()) emitter.type_error("`_replace` takes only keywords");
    set_fields(emitter, record, arguments);
    return record;
}

// Gives nothing unless it is the class of an enum.
Object Lowering::members_of_enum(const Namespace& type) {
    const std::optional<Datum> members =
        is_class(type) && type.type ? type.type->member("__lanefold_members__") : std::nullopt;
    return members ? import(members->items[1], "members") : Object();
}

// Gives nothing unless it is the `name` or `value` of a member of an IntEnum.
Object Lowering::attribute_of_int_enum(const Object& object, const std::string& name) {
    Class* type = object.as<Number>() ? class_of(object) : nullptr;
    if (!type || (name != "name" && name != "value")) return {};
    const std::optional<Datum> names = type->member("__lanefold_names__");
    if (!names) return {};
    const Object value = call(builtin("builtins.int"), Objects{object});
    return name == "value" ? value
                           : call_library("name_of_member", {import(names->items[1], name), value});
}

// Gives nothing unless both are members of enums.
Value Lowering::same_member(const Object& left, const Object& right) {
    const auto* a = left.as<Namespace>();
    const auto* b = right.as<Namespace>();
    if (!a || !b || !a->resolver->find("_value_") || !b->resolver->find("_value_")) return {};
    if (a->type != b->type) return emitter.context.boolean(false);
    return test(operate("==", attribute(left, "_value_"), attribute(right, "_value_")));
}

}  // namespace lanefold::front
