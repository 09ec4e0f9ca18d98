// NumPy's dtypes as the compiler's scalars. Each file has its own copy of NumPy's C API, so these
// are static, and a file calls load_numpy before it uses any other.
#pragma once

#include <optional>

#include "bindings.h"
#include "ir/type.h"

#define NPY_NO_DEPRECATED_API NPY_2_0_API_VERSION
#include <numpy/arrayobject.h>

namespace lanefold::python {

// In the order of ir::Scalar.
constexpr int type_numbers[] = {NPY_BOOL,   NPY_INT8,    NPY_INT16,  NPY_INT32,
                                NPY_INT64,  NPY_UINT8,   NPY_UINT16, NPY_UINT32,
                                NPY_UINT64, NPY_FLOAT32, NPY_FLOAT64};

static inline void load_numpy() {
    if (PyArray_ImportNumPyAPI() < 0) throw nb::python_error();
}

static inline PyArrayObject* as_array(nb::handle object) {
    return reinterpret_cast<PyArrayObject*>(object.ptr());
}
static inline PyArray_Descr* as_dtype(nb::handle object) {
    return reinterpret_cast<PyArray_Descr*>(object.ptr());
}
static inline PyArray_Descr* new_dtype(ir::Scalar scalar) {
    return PyArray_DescrFromType(type_numbers[int(scalar)]);
}

static inline std::optional<ir::Scalar> scalar_of(const PyArray_Descr* dtype) {
    if (!PyArray_ISNBO(dtype->byteorder)) return {};
    const int number = dtype->type_num;
    if (number == NPY_FLOAT32) return ir::Scalar::F32;
    if (number == NPY_FLOAT64) return ir::Scalar::F64;
    if (number == NPY_BOOL) return ir::Scalar::Bool;
    if (!PyTypeNum_ISINTEGER(number)) return {};
    return ir::integer_scalar(8 * static_cast<int>(PyDataType_ELSIZE(dtype)),
                              PyTypeNum_ISSIGNED(number));
}

}  // namespace lanefold::python
