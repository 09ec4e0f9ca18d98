// Attributes whose names are values: getattr and its kin, and copies of instances.
#include <fmt/core.h>

#include "front/lowering/builtins.h"
#include "front/lowering/lowering.h"
#include "front/lowering/type_tests.h"

namespace lanefold::front {
namespace {

const std::string& name_in(Lowering& in, const Object& name) {
    if (!is_symbol(name, Symbol::Text))
        in.emitter.type_error("in a kernel, an attribute's name is a constant string");
    return name.as<Symbol>()->text;
}

// An instance from outside is put on the heap, where its fields are known.
const Reference* as_instance(const Object& object) {
    if (const auto* outside = object.as<Namespace>(); outside && is_instance(*outside))
        outside->resolver->share();
    const auto* reference = object.as<Reference>();
    return reference && reference->shape->type ? reference : nullptr;
}

Value has_attribute(Lowering& in, const Object& object, const std::string& name) {
    ir::Context& context = in.emitter.context;
    if (const Reference* self = as_instance(object)) {
        if (self->shape->type->member(name)) return context.boolean(true);
        if (!name.starts_with("__") || name.starts_with("__lanefold")) {
            Value is_set = context.boolean(false);
            for (const Case& each : cases_of(context, in.heap.get(*self, name))) {
                if (!is_symbol(each.object, Symbol::Unbound)) is_set = is_set | each.when;
            }
            return is_set;
        }
    } else if (const auto has = builtin_type_has(in, object, name)) {
        return context.boolean(*has);
    }
    in.emitter.fail(fmt::format("a kernel cannot tell whether {} has `{}`", describe(object), name),
                    "test its type with isinstance");
}

Object hasattr(Lowering& in, const Objects& x) {
    const std::string& name = name_in(in, x[1]);
    const Reference* self = as_instance(x[0]);
    const std::optional<Datum> member = self ? self->shape->type->member(name) : std::nullopt;
    if (member && member->items[0].text == "property") in.attribute(x[0], name);  // as Python does
    return python(has_attribute(in, x[0], name));
}

Object getattr(Lowering& in, const Objects& x) {
    const std::string& name = name_in(in, x[1]);
    const auto own = [&] { return in.attribute(x[0], name); };
    if (x.size() == 2) return own();
    return choose(in.arrays, has_attribute(in, x[0], name), own, [&] { return x[2]; });
}

Object setattr(Lowering& in, const Objects& x) {
    in.set_attribute(x[0], name_in(in, x[1]), x[2]);
    return none();
}

Object is_plain_instance(Lowering& in, const Objects& x) {
    return python(in.emitter.context.boolean(as_instance(x[0]) != nullptr));
}

Object with_mapped_fields(Lowering& in, const Objects& x) {
    const Reference& old = *as_instance(x[0]);
    old.shape->layout();  // so that it is asked again if a field comes
    std::vector<std::string> names;
    for (const Shape::Field& field : old.shape->fields()) names.push_back(field.name);
    const Reference made = in.heap.make(in.shape_here("", old.shape->type));
    for (const std::string& name : names) {
        const auto mapped = [&](const Object& one) {
            return is_symbol(one, Symbol::Unbound) ? one : in.call(x[1], Objects{one});
        };
        const Object value = distribute(in.arrays, in.heap.get(old, name), mapped, false);
        in.heap.set(made, name, in.storable(value, Texts::AtRunTime));
    }
    in.heap.finish(made);
    return made;
}

constexpr Native reflection_table[] = {
    {"builtins.getattr", 2, 3, getattr},
    {"builtins.hasattr", 2, 2, hasattr},
    {"builtins.setattr", 3, 3, setattr},
    {".intrinsics.is_plain_instance", 1, 1, is_plain_instance},
    {".intrinsics.with_mapped_fields", 2, 2, with_mapped_fields},
};

}  // namespace

std::span<const Native> reflection_natives() { return reflection_table; }

}  // namespace lanefold::front
