// The caller's objects that are not data: classes of named tuples, members of enums, and callables.
#include <fmt/core.h>

#include <algorithm>

#include "front/lowering/lowering.h"

namespace lanefold::front {
namespace {

void set_fields(Emitter& emitter, Tuple& record, const Arguments& arguments) {
    std::vector<bool> is_set(record.items.size());
    if (arguments.positional.size() > is_set.size()) {
        emitter.type_error(fmt::format("this named tuple has {} fields", is_set.size()));
    }
    for (size_t k = 0; k < arguments.positional.size(); ++k) {
        record.items[k] = arguments.positional[k];
        is_set[k] = true;
    }
    for (const auto& [name, value] : arguments.keywords) {
        const size_t k =
            std::find(record.fields.begin(), record.fields.end(), name) - record.fields.begin();
        if (k == is_set.size() || is_set[k]) {
            emitter.type_error(fmt::format("the field `{}` is unknown, or given twice", name));
        }
        record.items[k] = value;
    }
    for (size_t k = 0; k < record.items.size(); ++k) {
        if (record.items[k]) continue;
        emitter.type_error(fmt::format("the field `{}` is not given", record.fields[k]),
                           "in a kernel, give every field, even one that has a default");
    }
}

}  // namespace

Object Lowering::call_object(const Namespace& callee, Arguments arguments) {
    if (callee.description.starts_with("the named tuple ")) {
        Tuple record;
        for (const Object& field : items_of(attribute(callee, "_fields"))) {
            record.fields.push_back(field.as<Symbol>()->text);
        }
        record.items.resize(record.fields.size());
        return set_fields(emitter, record, arguments), record;
    }
    if (const auto method = callee.resolver->find("__call__");
        method && method->kind == Datum::Kind::Function && !method->items.empty() &&
        callee.description.starts_with("an object ")) {
        return call(import(*method, "__call__"), std::move(arguments));
    }
    emitter.fail(fmt::format("a kernel cannot call {}", callee.description),
                 "call it outside the kernel, or write it in Python with `def` or `lambda`");
}

Object Lowering::replace_fields(Tuple record, const Arguments& arguments) {
    if (!arguments.positional.empty()) emitter.type_error("`_replace` takes only keywords");
    return set_fields(emitter, record, arguments), record;
}

// Gives nothing unless both are members of enums.
Value Lowering::same_member(const Object& left, const Object& right) {
    const auto* a = left.as<Namespace>();
    const auto* b = right.as<Namespace>();
    if (!a || !b || !a->resolver->find("_value_") || !b->resolver->find("_value_")) return {};
    if (a->description != b->description) return emitter.context.boolean(false);
    return test(operate("==", attribute(left, "_value_"), attribute(right, "_value_")));
}

}  // namespace lanefold::front
