// NumPy's dtypes as the compiler's scalars. Each file has its own copy of NumPy's C API, so these
// are static, and a file calls load_numpy before it uses any other.
#pragma once

#include <cstring>
#include <optional>

#include "bindings.h"
#include "ir/type.h"

#define NPY_NO_DEPRECATED_API NPY_2_0_API_VERSION
#include <numpy/arrayobject.h>

namespace lanefold::python {

// In the order of ir::Scalar.
constexpr int type_numbers[] = {NPY_BOOL,   NPY_INT8,    NPY_INT16,   NPY_INT32,
                                NPY_INT64,  NPY_UINT8,   NPY_UINT16,  NPY_UINT32,
                                NPY_UINT64, NPY_FLOAT32, NPY_FLOAT64, NPY_FLOAT16};

static inline void load_numpy() {
    if (PyArray_ImportNumPyAPI() < 0) throw nb::python_error();
}

static inline PyArrayObject* as_array(nb::handle object) {
    return reinterpret_cast<PyArrayObject*>(object.ptr());
}
static inline PyArray_Descr* as_dtype(nb::handle object) {
    return reinterpret_cast<PyArray_Descr*>(object.ptr());
}
static inline PyArray_Descr* new_dtype(ir::Scalar scalar, bool is_complex = false) {
    if (is_complex)
        return PyArray_DescrFromType(scalar == ir::Scalar::F32 ? NPY_COMPLEX64 : NPY_COMPLEX128);
    if (scalar == ir::Scalar::BF16) {
        const nb::object type = nb::module_::import_("ml_dtypes").attr("bfloat16");
        return as_dtype(nb::module_::import_("numpy").attr("dtype")(type).release());
    }
    return PyArray_DescrFromType(type_numbers[int(scalar)]);
}

static inline std::optional<ir::Scalar> scalar_of(const PyArray_Descr* dtype) {
    if (!PyArray_ISNBO(dtype->byteorder)) return {};
    const int number = dtype->type_num;
    if (number == NPY_FLOAT32) return ir::Scalar::F32;
    if (number == NPY_FLOAT64) return ir::Scalar::F64;
    if (number == NPY_BOOL) return ir::Scalar::Bool;
    if (number == NPY_FLOAT16) return ir::Scalar::F16;
    if (PyTypeNum_ISUSERDEF(number) &&
        std::string_view(dtype->typeobj->tp_name).ends_with("bfloat16"))
        return ir::Scalar::BF16;
    if (!PyTypeNum_ISINTEGER(number)) return {};
    return ir::integer_scalar(8 * static_cast<int>(PyDataType_ELSIZE(dtype)),
                              PyTypeNum_ISSIGNED(number));
}

static inline std::optional<ir::Scalar> complex_part_of(const PyArray_Descr* dtype) {
    if (!PyArray_ISNBO(dtype->byteorder)) return {};
    if (dtype->type_num == NPY_COMPLEX64) return ir::Scalar::F32;
    if (dtype->type_num == NPY_COMPLEX128) return ir::Scalar::F64;
    return {};
}

static inline void copy_scalar(PyObject* scalar, PyArray_Descr* dtype, void* to) {
    if (!PyTypeNum_ISUSERDEF(dtype->type_num)) return PyArray_ScalarAsCtype(scalar, to);
    // For a dtype that is not its own, NumPy gives the address of the bits.
    const void* bits = nullptr;
    PyArray_ScalarAsCtype(scalar, static_cast<void*>(&bits));
    std::memcpy(to, bits, PyDataType_ELSIZE(dtype));
}

// Along its last axis.
static inline bool has_unit_stride(PyArrayObject* array) {
    const int last = PyArray_NDIM(array) - 1;
    return last >= 0 && (PyArray_IS_C_CONTIGUOUS(array) ||
                         PyArray_STRIDE(array, last) == PyArray_ITEMSIZE(array));
}

// A Python int as I64, or else as U64, if it fits either.
static inline std::optional<std::pair<ir::Scalar, uint64_t>> as_word(PyObject* number) {
    int overflow = 0;
    const int64_t value = PyLong_AsLongLongAndOverflow(number, &overflow);
    if (overflow == 0) return std::pair(ir::Scalar::I64, value);
    const uint64_t bits = PyLong_AsUnsignedLongLong(number);
    if (!PyErr_Occurred()) return std::pair(ir::Scalar::U64, bits);
    PyErr_Clear();
    return {};
}

}  // namespace lanefold::python
