#include "dispatch/shortcut.h"

#include <algorithm>
#include <bit>
#include <cstring>

#include "ir/evaluate.h"
#include "marshal/array_maker.h"
#include "marshal/dtypes.h"
#include "marshal/object_reader.h"

namespace lanefold::python {
namespace {

constexpr int layout_flags = NPY_ARRAY_C_CONTIGUOUS | NPY_ARRAY_WRITEABLE;

Shortcut::Objects items_of(PyObject* tuple) {
    return {PySequence_Fast_ITEMS(tuple), size_t(PyTuple_GET_SIZE(tuple))};
}

// The dtype of NumPy's own that has the number, which lives as long as Python does.
PyArray_Descr* lasting_dtype(int number) {
    PyArray_Descr* dtype = PyArray_DescrFromType(number);
    Py_DECREF(dtype);
    return dtype;
}

bool is_named_tuple(nb::handle object) {
    return nb::hasattr(object, "_fields") &&
           std::string_view(Py_TYPE(object.ptr())->tp_name) != "Record";
}

}  // namespace

bool Shortcut::add(PyObject* object, size_t& lanes) {
    Pattern& pattern = patterns_.emplace_back(Pattern{Py_TYPE(object)});
    if (object == Py_None) return true;
    ++lanes;
    if (PyComplex_CheckExact(object)) {
        ++lanes;
        return true;
    }
    if (PyTuple_CheckExact(object) || (PyTuple_Check(object) && is_named_tuple(object))) {
        pattern.count = static_cast<int>(PyTuple_GET_SIZE(object));
        return std::ranges::all_of(items_of(object), [&](PyObject* item) {
            return lanes <= Lanes().size() && add(item, lanes);
        });
    }
    int overflow = 0;
    if (PyLong_CheckExact(object)) PyLong_AsLongLongAndOverflow(object, &overflow);
    if (overflow != 0) return false;  // the kernel takes it as unsigned
    if (PyFloat_CheckExact(object) || PyLong_CheckExact(object) || PyBool_Check(object))
        return true;
    for (size_t k = 0; k <= size_t(ir::Scalar::F64); ++k) {
        if (lasting_dtype(type_numbers[k])->typeobj != pattern.type) continue;
        pattern.scalar = ir::Scalar(k);
        return true;
    }
    PyArrayObject* array = as_array(object);
    if (!PyArray_CheckExact(object) || !PyArray_IS_C_CONTIGUOUS(array)) return false;
    PyArray_Descr* dtype = PyArray_DESCR(array);
    if (PyDataType_HASFIELDS(dtype)) {
        pattern.fields = nb::borrow(PyDataType_NAMES(dtype));
        lanes += 2;
    } else if (PyTypeNum_ISNUMBER(dtype->type_num)) {
        dtype = lasting_dtype(dtype->type_num);
    } else if (!PyTypeNum_ISDATETIME(dtype->type_num)) {
        return false;
    }
    pattern.dtype = nb::borrow(reinterpret_cast<PyObject*>(dtype));
    pattern.count = PyArray_NDIM(array);
    pattern.flags = PyArray_FLAGS(array) & layout_flags;
    lanes += 2 * size_t(pattern.count);
    return true;
}

std::optional<Shortcut> Shortcut::like(Objects arguments) {
    load_numpy();
    Shortcut shortcut;
    shortcut.arguments_ = arguments.size();
    size_t lanes = 0;
    const auto add = [&](PyObject* object) { return shortcut.add(object, lanes); };
    return std::ranges::all_of(arguments, add) && lanes <= Lanes().size()
               ? std::optional(std::move(shortcut))
               : std::nullopt;
}

bool Shortcut::match(Objects objects, const Pattern*& patterns, uint64_t*& next) {
    for (PyObject* object : objects) {
        const Pattern& pattern = *patterns++;
        if (Py_TYPE(object) != pattern.type) return false;
        if (pattern.dtype.is_valid()) {
            PyArrayObject* array = as_array(object);
            const int rank = pattern.count;
            if (PyArray_DESCR(array) != as_dtype(pattern.dtype) || PyArray_NDIM(array) != rank ||
                (PyArray_FLAGS(array) & layout_flags) != pattern.flags) {
                return false;
            }
            // A record's bytes are one more axis.
            const int axes = rank + pattern.fields.is_valid();
            *next = reinterpret_cast<uint64_t>(PyArray_DATA(array));
            for (int axis = 0; axis < rank; ++axis) {
                if (PyArray_DIM(array, axis) > ir::max_extent) return false;
                next[1 + axis] = PyArray_DIM(array, axis);
                next[1 + axes + axis] = PyArray_STRIDE(array, axis);
            }
            if (axes > rank) {
                if (PyDataType_NAMES(PyArray_DESCR(array)) != pattern.fields.ptr()) return false;
                next[axes] = PyArray_ITEMSIZE(array);
                next[axes + axes] = 1;
            }
            next += 1 + 2 * axes;
        } else if (pattern.type == &PyComplex_Type) {
            *next++ = std::bit_cast<uint64_t>(PyComplex_RealAsDouble(object));
            *next++ = std::bit_cast<uint64_t>(PyComplex_ImagAsDouble(object));
        } else if (pattern.type == &PyFloat_Type) {
            *next++ = std::bit_cast<uint64_t>(PyFloat_AS_DOUBLE(object));
        } else if (pattern.scalar) {
            // The bits of each of NumPy's scalars come straight after its head.
            uint64_t bits = 0;
            std::memcpy(&bits, object + 1, ir::Type(*pattern.scalar).bytes());
            *next++ =
                ir::Type(*pattern.scalar).is_signed() ? ir::normalize(*pattern.scalar, bits) : bits;
        } else if (PyTuple_Check(object)) {
            if (PyTuple_GET_SIZE(object) != pattern.count ||
                !match(items_of(object), patterns, next))
                return false;
        } else if (object != Py_None) {
            int overflow = 0;
            *next++ = PyLong_AsLongLongAndOverflow(object, &overflow);
            if (overflow != 0) return false;
        }
    }
    return true;
}

std::optional<std::span<const uint64_t>> Shortcut::match(Objects arguments, Lanes& lanes) const {
    const Pattern* patterns = patterns_.data();
    uint64_t* next = lanes.data();
    if (arguments.size() != arguments_ || !match(arguments, patterns, next)) return {};
    return std::span<const uint64_t>(lanes.data(), next);
}

bool Shortcut::can_make(const front::Datum& result) {
    using Kind = front::Datum::Kind;
    if (result.type != nullptr || result.is_list) return false;
    if (result.kind == Kind::Array) return result.exporter == front::Exporter::NumPy;
    if (result.kind != Kind::Tuple) return result.kind <= Kind::Number;
    return result.fields.empty() && std::ranges::all_of(result.items, [](const front::Datum& item) {
               return item.kind <= Kind::Number && can_make(item);
           });
}

nb::object Shortcut::make(const front::Datum& result, ir::Outcome& outcome) {
    using Kind = front::Datum::Kind;
    if (result.kind == Kind::None) return nb::none();
    if (result.kind == Kind::Number)
        return make_number(result.scalar, result.weak, outcome.results[result.lane]);
    if (result.kind == Kind::Tuple) {
        nb::object tuple = checked(PyTuple_New(std::ssize(result.items)));
        for (size_t k = 0; k < result.items.size(); ++k)
            PyTuple_SET_ITEM(tuple.ptr(), k, make(result.items[k], outcome).release().ptr());
        return tuple;
    }
    const uint64_t* lanes = &outcome.results[result.lane];
    if (outcome.allocations.size() != 1 || !outcome.allocations[0].holds(lanes[0])) return {};
    return view_into(owner_for(outcome.allocations[0]), result, lanes);
}

}  // namespace lanefold::python
