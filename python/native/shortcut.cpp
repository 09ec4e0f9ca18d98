#include "shortcut.h"

#define NPY_NO_DEPRECATED_API NPY_2_0_API_VERSION
#include <numpy/arrayobject.h>

#include <bit>

#include "ir/value.h"

namespace lanefold::python {
namespace {

constexpr int layout_flags = NPY_ARRAY_C_CONTIGUOUS | NPY_ARRAY_WRITEABLE;

}  // namespace

std::optional<Shortcut> Shortcut::like(std::span<PyObject* const> arguments) {
    if (PyArray_ImportNumPyAPI() < 0) throw nb::python_error();
    Shortcut shortcut;
    size_t lanes = arguments.size();
    for (PyObject* object : arguments) {
        Pattern& pattern = shortcut.patterns_.emplace_back(Pattern{Py_TYPE(object)});
        int overflow = 0;
        if (PyLong_CheckExact(object)) PyLong_AsLongLongAndOverflow(object, &overflow);
        if (overflow != 0) return {};  // the kernel takes it as unsigned
        if (PyFloat_CheckExact(object) || PyLong_CheckExact(object)) continue;
        auto* array = reinterpret_cast<PyArrayObject*>(object);
        if (!PyArray_CheckExact(object) || !PyArray_IS_C_CONTIGUOUS(array)) return {};
        const nb::object builtin_dtype =
            nb::steal(reinterpret_cast<PyObject*>(PyArray_DescrFromType(PyArray_TYPE(array))));
        pattern.dtype = builtin_dtype.ptr();
        pattern.rank = PyArray_NDIM(array);
        pattern.flags = PyArray_FLAGS(array) & layout_flags;
        lanes += 2 * size_t(pattern.rank);
    }
    return lanes <= Lanes().size() ? std::optional(std::move(shortcut)) : std::nullopt;
}

std::optional<std::span<const uint64_t>> Shortcut::match(std::span<PyObject* const> arguments,
                                                         Lanes& lanes) const {
    if (arguments.size() != patterns_.size()) return {};
    uint64_t* next = lanes.data();
    for (size_t k = 0; k < arguments.size(); ++k) {
        PyObject* object = arguments[k];
        const Pattern& pattern = patterns_[k];
        if (Py_TYPE(object) != pattern.type) return {};
        if (pattern.dtype != nullptr) {
            auto* array = reinterpret_cast<PyArrayObject*>(object);
            if (PyArray_DESCR(array) != pattern.dtype || PyArray_NDIM(array) != pattern.rank ||
                (PyArray_FLAGS(array) & layout_flags) != pattern.flags) {
                return {};
            }
            *next = reinterpret_cast<uint64_t>(PyArray_DATA(array));
            for (int axis = 0; axis < pattern.rank; ++axis) {
                if (PyArray_DIM(array, axis) > ir::max_extent) return {};
                next[1 + axis] = PyArray_DIM(array, axis);
                next[1 + pattern.rank + axis] = PyArray_STRIDE(array, axis);
            }
            next += 1 + 2 * pattern.rank;
        } else if (pattern.type == &PyFloat_Type) {
            *next++ = std::bit_cast<uint64_t>(PyFloat_AS_DOUBLE(object));
        } else {
            int overflow = 0;
            *next++ = PyLong_AsLongLongAndOverflow(object, &overflow);
            if (overflow != 0) return {};
        }
    }
    return std::span<const uint64_t>(lanes.data(), next);
}

}  // namespace lanefold::python
