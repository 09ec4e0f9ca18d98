#include "marshal/object_layout.h"

#include <algorithm>

#include "dispatch/call.h"
#include "front/lower.h"

namespace lanefold::python {

using front::Shape;
using front::Variant;

PyTypeObject* class_of(Sort sort) {
    const auto from_collections = [](const char* name) {
        return reinterpret_cast<PyTypeObject*>(support(name, "collections").release().ptr());
    };
    // An import may let another thread in, so no static's guard is held over it.
    static PyTypeObject* classes[] = {&PyList_Type, &PyDict_Type, nullptr,           &PyODict_Type,
                                      nullptr,      &PySet_Type,  &PyFrozenSet_Type, nullptr};
    PyTypeObject*& known = classes[static_cast<int>(sort)];
    if (known == nullptr)
        known = from_collections(sort == Sort::Deque     ? "deque"
                                 : sort == Sort::Counter ? "Counter"
                                                         : "defaultdict");
    return known;
}

nb::object values_of(nb::handle table) {
    return checked(PyODict_Check(table.ptr()) ? PySequence_List(table.attr("values")().ptr())
                                              : PyDict_Values(table.ptr()));
}

std::string builtin_name_of(PyObject* object) {
    for (PyTypeObject* type : {&PyLong_Type, &PyFloat_Type, &PyBool_Type, &PyUnicode_Type,
                               &PyList_Type, &PySet_Type, &PyDict_Type}) {
        if (object == reinterpret_cast<PyObject*>(type))
            return std::string("builtins.") + type->tp_name;
    }
    if (!PyCFunction_CheckExact(object)) return {};
    const nb::object name = support("builtin_name")(nb::handle(object));
    const std::string text = name.is_none() ? "" : nb::str(name).c_str();
    return front::is_builtin(text) ? text : "";
}

// With no GIL, interning may let another thread in, which must not meet a layout that is half made.
PyObject* ObjectLayout::Field::key() const {
    if (!interned) {
        nb::object made = checked(PyUnicode_InternFromString(name.c_str()));
        if (!interned) interned = std::move(made);
    }
    return interned.ptr();
}

const ValueLayout& ObjectLayout::operator[](std::string_view name) const {
    static const ValueLayout nothing;
    const auto found = std::ranges::find(fields, name, &Field::name);
    return found == fields.end() ? nothing : found->value;
}

const ObjectLayout& Layouts::of(Shape& shape) {
    const auto [entry, is_new] = known_.try_emplace(&shape.root());
    ObjectLayout& own = entry->second;
    if (!is_new) return own;
    const Shape::Layout& layout = shape.layout();
    own = {.sort = shape.code ? Sort::Other
                              : Sort(std::ranges::find(sort_names, shape.owner) - sort_names),
           .type = shape.type,
           .bytes = layout.bytes,
           .has_pointers = layout.has_pointers,
           .has_count = shape.has_count(),
           .may_be_callers = shape.is_noted(Shape::callers),
           .is_changed = shape.is_changed(),
           .is_yielded = shape.is_noted(Shape::yielded),
           .deletes = shape.is_noted("deletes")};
    for (const Shape::Field& field : shape.fields()) {
        const front::Leaf* next = layout.leaves.at(field.name).data();
        own.fields.push_back({field.name, lay_out(field.type, next),
                              field.is_read || field.is_written, field.is_written});
    }
    return own;
}

ValueLayout Layouts::in_lanes(const front::Type& type) {
    front::Leaves leaves;
    type.add_leaves(leaves);
    for (size_t k = 0; k < leaves.size(); ++k) leaves[k].offset = static_cast<int>(8 * k);
    const front::Leaf* next = leaves.data();
    return lay_out(type, next);
}

ValueLayout Layouts::lay_out(const front::Type& type, const front::Leaf*& next) {
    ValueLayout value{.tag = type.variants.size() > 1 ? next++->offset : -1};
    const front::Leaf* first = next;
    for (const Variant& variant : type.variants) {
        if (type.differ_only_in_tag()) next = first;
        ValueLayout::Case each{.variant = &variant,
                               .is_text = variant.fields.owner == "Text",
                               .is_opaque = variant.fields.owner == "Opaque"};
        front::Leaves own;
        if (variant.kind != Variant::Tuple) variant.add_leaves(own);
        while (each.leaves.size() < own.size()) each.leaves.push_back(next++->offset);
        for (const front::Type& item : variant.items) each.items.push_back(lay_out(item, next));
        if (variant.kind == Variant::Reference) each.target = &of(*variant.shape);
        value.cases.push_back(std::move(each));
    }
    return value;
}

}  // namespace lanefold::python
