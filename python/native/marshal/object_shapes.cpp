#include "marshal/object_shapes.h"

#include <fmt/core.h>

#include <numeric>

#include "ir/value.h"
#include "marshal/classes.h"
#include "marshal/dtypes.h"
#include "marshal/keeper.h"

namespace lanefold::python {
namespace {

using front::Shape;
using front::Symbol;
using front::Type;
using front::Variant;
using ir::Scalar;

// Containers that nest deeper than this share a shape, as the instances of a class always do.
constexpr int deepest_own_shape = 6;
constexpr int max_tuple_depth = 32;

Variant number(Scalar scalar, bool weak) {
    return {.kind = Variant::Number, .scalar = scalar, .weak = weak};
}

Variant complex_of(const Variant& part) {
    return {.kind = Variant::Tuple, .tuple = front::Tuple::Complex, .items = {{{part}}, {{part}}}};
}

std::optional<Variant> variant_of_array(PyArrayObject* array) {
    const auto part = complex_part_of(PyArray_DESCR(array));
    const auto scalar = part ? part : scalar_of(PyArray_DESCR(array));
    const size_t rank = PyArray_NDIM(array);
    if (!scalar || rank > ir::max_rank) return {};
    Variant variant{.kind = Variant::Array,
                    .scalar = *scalar,
                    .rank = rank,
                    .has_unit_stride = !part && has_unit_stride(array),
                    .origins = {front::callers_memory},
                    .read_only = PyArray_ISWRITEABLE(array) ? "" : "an array in a container",
                    .order = {.axes = std::vector<int>(rank),
                              .trust = front::Order::Usual,
                              .is_part = part.has_value()}};
    std::iota(variant.order.axes.begin(), variant.order.axes.end(), 0);
    return part ? complex_of(variant) : variant;
}

}  // namespace

Sort sort_of(PyObject* object) {
    if (PyList_CheckExact(object)) return Sort::List;
    for (int sort = 0; sort <= static_cast<int>(Sort::Deque); ++sort) {
        if (Py_IS_TYPE(object, class_of(Sort(sort)))) return Sort(sort);
    }
    return Sort::Other;
}

bool is_random_generator(PyObject* object) {
    return std::string_view(Py_TYPE(object)->tp_name) == "numpy.random._generator.Generator";
}

nb::object codes_of(PyObject* object) {
    if (!PyArray_CheckExact(object)) return {};
    PyArrayObject* texts = as_array(object);
    const int rank = PyArray_NDIM(texts);
    if (PyArray_TYPE(texts) != NPY_UNICODE || !PyArray_ISNOTSWAPPED(texts) || rank == 0 ||
        std::cmp_greater_equal(rank, ir::max_rank))
        return {};
    std::vector<npy_intp> shape(PyArray_DIMS(texts), PyArray_DIMS(texts) + rank);
    std::vector<npy_intp> strides(PyArray_STRIDES(texts), PyArray_STRIDES(texts) + rank);
    shape.push_back(PyArray_ITEMSIZE(texts) / npy_intp{sizeof(Py_UCS4)});
    strides.push_back(sizeof(Py_UCS4));
    nb::object codes = checked(PyArray_New(&PyArray_Type, rank + 1, shape.data(), NPY_UINT32,
                                           strides.data(), PyArray_DATA(texts), 0,
                                           PyArray_FLAGS(texts) & NPY_ARRAY_WRITEABLE, nullptr));
    PyArray_SetBaseObject(as_array(codes), Py_NewRef(object));
    return codes;
}

Shape& ShapeFinder::shape_of(PyObject* object) {
    load_numpy();
    recursive_.clear();
    const Sort sort = sort_of(object);
    Shape& shape = new_shape(
        sort, sort == Sort::Other ? describer_.class_for(nb::handle(object).type()) : nullptr, 0);
    add_object(object, shape, 0);
    while (!tasks_.empty()) {
        const Task task = std::move(tasks_.back());
        tasks_.pop_back();
        task.shape->type ? add_attributes(task) : add_contents(task);
        task.shape->note(Shape::callers);
        task.shape->note(Shape::shared);
    }
    shapes_.settle();
    return shape;
}

Shape& ShapeFinder::new_shape(Sort sort, front::Class* type, int depth) {
    Shape* fresh = nullptr;
    Shape*& shape = type != nullptr || depth > deepest_own_shape ? recursive_[{sort, type}] : fresh;
    if (shape == nullptr)
        shape = &shapes_.make(type ? "" : std::string(sort_names[static_cast<int>(sort)]), type);
    return *shape;
}

// Nothing has relied on the shape yet, so its fields can be changed in place.
void ShapeFinder::add_object(PyObject* object, Shape& shape, int depth) {
    const auto [entry, is_new] = seen_.try_emplace(object, nb::borrow(object), &shape);
    if (is_new) tasks_.push_back({nb::borrow(object), &shape, depth});
    shape.merge_later(*entry->second.second);
}

void ShapeFinder::add_items(Shape& holder, const std::string& field, nb::handle items, int depth) {
    Type& run = holder.field(field).type;
    if (run.variants.empty()) run = {{variant_of(shapes_.make("Items"))}};
    run.variants[0].shape->note(Shape::shared);
    Type& type = run.variants[0].shape->field("item").type;
    for (const nb::handle item : items) widen(type, item.ptr(), depth + 1);
}

void ShapeFinder::add_contents(const Task& task) {
    const auto& [object, shape, depth] = task;
    const auto add_counts = [&](std::initializer_list<const char*> names) {
        for (const char* name : names) task.shape->field(name).type = {{number(Scalar::I64, true)}};
    };
    if (Keeper* keeper = Keeper::of(object.ptr())) {
        keeper->catch_up();
        if (keeper->has_gaps()) shape->note("deletes");
    }
    const Sort sort = sort_of(object.ptr());
    if (sort == Sort::List) {
        shape->note(Shape::in_memory);
        return add_items(*shape, "items", object, depth);
    }
    if (sort == Sort::Deque) {
        add_items(*shape, "ring", object, depth);
        add_counts({"first", "length"});
        return widen(shape->field("limit").type, nb::object(object.attr("maxlen")).ptr(), depth);
    }
    add_items(*shape, "stored_keys", object, depth);
    if (has_values(sort))
        add_items(*shape, "stored_values", checked(PyDict_Values(object.ptr())), depth);
    add_items(*shape, "gone", nb::make_tuple(false), depth);
    add_items(*shape, "slots", nb::tuple(), depth);
    shape->field("slots").type.variants[0].shape->field("item").type = {
        {number(Scalar::I32, false)}};
    add_counts({"used", "filled", "length"});
    if (sort == Sort::OrderedDict) add_counts({"oldest", "moves"});
    if (sort == Sort::DefaultDict)
        widen(shape->field("factory").type, nb::object(object.attr("default_factory")).ptr(),
              depth);
}

void ShapeFinder::add_attributes(const Task& task) {
    const Type unbound{{front::variant_of({Symbol::Unbound})}};
    Shape& shape = *task.shape;
    const nb::dict attributes = live(*shape.type).attributes_of(task.object);
    for (const auto [key, value] : attributes) {
        const std::string name = nb::str(key).c_str();
        if (!shape.find(name) && shape.notes.contains(Shape::callers))
            shape.field(name).type = unbound;
        widen(shape.field(name).type, value.ptr(), task.depth + 1);
    }
    if (attributes.size() == shape.fields().size()) return;
    for (Shape::Field& field : shape.own_fields) {
        if (!attributes.contains(field.name.c_str())) field.type.include(unbound);
    }
}

// A tuple's items have no types yet, and a reference no shape.
Variant ShapeFinder::outline_of(PyObject* object, int tuple_depth) {
    if (object == Py_None) return front::variant_of({Symbol::None});
    if (PyBool_Check(object)) return number(Scalar::Bool, true);
    if (PyFloat_CheckExact(object)) return number(Scalar::F64, true);
    if (PyComplex_CheckExact(object)) return complex_of(number(Scalar::F64, true));
    if (PyUnicode_CheckExact(object)) return front::variant_of_text();
    if (PyLong_CheckExact(object)) {
        if (const auto word = as_word(object)) return number(word->first, true);
        return front::variant_of_opaque("an int of more than 64 bits");
    }
    if (PyArray_CheckExact(object)) {
        if (std::optional<Variant> array = variant_of_array(as_array(object))) return *array;
        if (const nb::object codes = codes_of(object))
            return {.kind = Variant::Tuple,
                    .tuple = front::Tuple::Record,
                    .fields = {{"codes"}, nullptr, "TextArray"},
                    .items = {{{outline_of(codes.ptr(), tuple_depth)}}}};
    } else if (PyArray_CheckAnyScalarExact(object)) {
        const nb::object dtype =
            checked(reinterpret_cast<PyObject*>(PyArray_DescrFromScalar(object)));
        if (const auto scalar = scalar_of(as_dtype(dtype))) return number(*scalar, false);
        if (const auto part = complex_part_of(as_dtype(dtype)))
            return complex_of(number(*part, false));
    } else if (PyTuple_Check(object) && tuple_depth < max_tuple_depth) {
        Variant tuple{.kind = Variant::Tuple, .items = std::vector<Type>(PyTuple_GET_SIZE(object))};
        if (PyTuple_CheckExact(object)) return tuple;
        tuple.fields.type = describer_.class_for(nb::handle(object).type());
        tuple.fields.names = live(*tuple.fields.type).tuple_fields;
        if (!tuple.fields.names.empty()) return tuple;
    } else if (is_random_generator(object)) {
        return {.kind = Variant::Tuple,
                .tuple = front::Tuple::Record,
                .fields = {{"handle", "bits", "pcg"}, nullptr, "HeldGenerator"},
                .items = {{{front::variant_of_opaque("a generator")}},
                          {{number(Scalar::I64, true)}},
                          {{number(Scalar::I64, true)}}}};
    } else if (const std::string name = builtin_name_of(object); !name.empty()) {
        return front::variant_of({Symbol::Builtin, name});
    } else if (sort_of(object) != Sort::Other) {
        return {.kind = Variant::Reference};
    } else if (front::Class* type = describer_.class_for(nb::handle(object).type());
               !live(*type).is_enum) {
        if (type->why_not_on_heap.empty()) return {.kind = Variant::Reference};
    } else if (!PyLong_Check(object)) {
        describer_.share_members_like(object);
        return {.kind = Variant::Reference};
    } else if (const auto word = as_word(object)) {
        Variant member = number(word->first, true);
        member.subclass = type;
        return member;
    }
    return front::variant_of_opaque(
        fmt::format("an object of type `{}`", Py_TYPE(object)->tp_name));
}

void ShapeFinder::widen(Type& type, PyObject* object, int depth, int tuple_depth) {
    Variant outline = outline_of(object, tuple_depth);
    if (outline.kind == Variant::Reference) {
        const Sort sort = sort_of(object);
        front::Class* instance_of =
            sort == Sort::Other ? describer_.class_for(nb::handle(object).type()) : nullptr;
        for (const Variant& known : type.variants) {
            if (known.shape && known.shape->type == instance_of &&
                (instance_of || known.shape->owner == sort_names[static_cast<int>(sort)]))
                return add_object(object, *known.shape, depth);
        }
        type.variants.push_back(variant_of(new_shape(sort, instance_of, depth)));
        return add_object(object, *type.variants.back().shape, depth);
    }
    const bool is_tuple = outline.kind == Variant::Tuple && outline.tuple == front::Tuple::Plain;
    type.include({{outline}});
    if (type.variants.size() > Type::max_variants)
        throw nb::type_error(fmt::format("a kernel takes containers whose items have at most {} "
                                         "types; tuples of each length are one",
                                         Type::max_variants)
                                 .c_str());
    for (size_t k = 0; is_tuple && k < outline.items.size(); ++k)
        widen(type.variants[type.find(outline)].items[k], PyTuple_GET_ITEM(object, k), depth,
              tuple_depth + 1);
}

}  // namespace lanefold::python
