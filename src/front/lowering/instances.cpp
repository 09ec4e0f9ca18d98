// Instances of the user's classes on the heap: making them, and their attributes.
#include <fmt/core.h>

#include "front/lowering/lowering.h"

namespace lanefold::front {

Object Lowering::construct(Class& type, Arguments arguments) {
    if (!type.why_not_on_heap.empty()) {
        emitter.fail(
            fmt::format("a kernel cannot make a `{}`, which {}", type.name, type.why_not_on_heap),
            "make it outside the kernel, and pass it in");
    }
    const Reference object = heap.make(shape_here("", &type));
    call(method(object, "__init__"), std::move(arguments));
    heap.finish(object);
    return object;
}

// Gives nothing if the class has no such member.
Object Lowering::class_member(const Object& self, Class& type, const std::string& name,
                              const Class* after) {
    const std::optional<Datum> member = type.member(name, after);
    if (!member) return {};
    const std::string& kind = member->items[0].text;
    if (kind == "descriptor")
        emitter.fail(
            fmt::format("`{}.{}` is not a plain method, property or value", type.name, name),
            "read it outside the kernel, and pass the result in");
    Object value = import(member->items[1], name);
    if (kind == "property") return call(value, Objects{self});
    if (kind == "value" || kind == "static" || !value.as<Function>()) return value;
    Function bound = *value.as<Function>();
    bound.self = {kind == "class" ? import(member->items[2], name) : self};
    return bound;
}

Object Lowering::attribute_of_instance(const Reference& self, const std::string& name) {
    Shape& shape = *self.shape;
    const std::optional<Datum> member = shape.type->member(name);
    const bool is_value = member && member->items[0].text == "value";
    // An instance from outside may have its own.
    if (member && (member->items[0].text == "property" ||
                   (!shape.find(name) &&
                    !(is_value && !name.starts_with("__") && shape.is_noted(Shape::callers))))) {
        shape.layout();  // so that it is asked again if the field comes
        return class_member(self, *shape.type, name);
    }
    const auto or_else = [&](const Object& own) {
        if (!is_symbol(own, Symbol::Unbound)) return own;
        if (member) return class_member(self, *shape.type, name);
        emitter.check(emitter.context.boolean(false), "AttributeError",
                      escape_braces(fmt::format("'{}' object has no attribute '{}'",
                                                shape.type->name, name)));
        throw Unreachable();
    };
    const Object own = heap.get(self, name);
    const std::vector<Case> cases = cases_of(emitter.context, own);
    return is_symbol(cases[0].object, Symbol::Unbound) ? distribute(arrays, own, or_else, false)
                                                       : own;
}

void Lowering::set_attribute(const Object& maybe, const std::string& name, const Object& value) {
    distribute(arrays, maybe, [&](const Object& object) {
        const auto* self = object.as<Reference>();
        if (self && !self->shape->type && frame_->is_library) {
            heap.set(*self, name, storable(value, Texts::Constant));
            return none();
        }
        if (const auto* outside = object.as<Namespace>(); outside && is_instance(*outside)) {
            outside->resolver->share();
            if (outside->type && !outside->type->why_not_on_heap.empty())
                emitter.fail(fmt::format("a kernel cannot change a `{}`, which {}",
                                         outside->type->name, outside->type->why_not_on_heap),
                             "return the value");
        }
        if (!self || !self->shape->type) {
            if (Object result = call_special(object, "__setattr__", {text(name), value}))
                return result;
            emitter.fail(fmt::format("a kernel cannot assign an attribute of {}", describe(object)),
                         "return the value, or keep it in an array");
        }
        Class& type = *self->shape->type;
        if (const std::optional<Datum> member = type.member(name);
            member && member->items[0].text == "property") {
            if (member->items[2].kind == Datum::Kind::None)
                emitter.fail(fmt::format("the property `{}` has no setter", name), {},
                             "AttributeError");
            return call(import(member->items[2], name), Objects{object, value});
        }
        if (type.is_frozen && frame_->function.node->text != "__init__")
            emitter.fail(fmt::format("a `{}` is frozen", type.name), {}, "AttributeError");
        heap.set(*self, name, storable(value, Texts::AtRunTime));
        return none();
    });
}

Object Lowering::parent_of(const Objects& arguments) {
    const Node& function = *frame_->function.node;
    if (arguments.size() == 1 || (arguments.empty() && function.children.empty()))
        emitter.fail("`super` needs a class and an instance", {}, "RuntimeError");
    const Objects parts =
        arguments.empty() ? Objects{read("__class__"), read(function[0].text)} : arguments;
    const bool has_class = parts[1].as<Reference>()
                               ? parts[1].as<Reference>()->shape->type != nullptr
                               : parts[1].as<Namespace>() != nullptr;
    if (!parts[0].as<Namespace>() || !has_class)
        emitter.fail("in a kernel, `super` takes a plain class and an instance of it");
    return record_of("Super", {"after", "self"}, parts);
}

}  // namespace lanefold::front
