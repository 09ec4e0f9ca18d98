#include "marshal/adapters.h"

#include <algorithm>

#include "marshal/dtypes.h"

namespace lanefold::python {
namespace {

KeptSupport record_class("Record", "lanefold._records");
KeptSupport adapt("record_of", "lanefold._adapters");

bool has_special_type(PyObject* object) {
    constexpr std::string_view endings[] = {
        "_generator.Generator",      "mtrand.RandomState", "CFuncPtr",
        "_cffi_backend._CDataBase",  "_cffi_backend.Lib",  "FFI",
        "cython_function_or_method", "Polynomial",         "_random.Random",
        "functools.partial"};
    for (const PyTypeObject* type = Py_TYPE(object); type != nullptr; type = type->tp_base) {
        if (std::ranges::any_of(endings, [&](std::string_view ending) {
                return std::string_view(type->tp_name).ends_with(ending);
            }))
            return true;
    }
    return false;
}

bool is_special(const PyArray_Descr* dtype) {
    return PyTypeNum_ISDATETIME(dtype->type_num) || PyDataType_HASFIELDS(dtype) ||
           dtype->type_num == NPY_UNICODE;
}

bool starts_with_a_function(PyObject* table) {
    const nb::object first = checked(PyObject_GetIter(table));
    const auto key = nb::steal(PyIter_Next(first.ptr()));
    const nb::object value = key ? nb::borrow(dict_item(table, key.ptr())) : nb::object();
    PyErr_Clear();  // another thread may have changed it
    return value && PyCallable_Check(value.ptr()) != 0;
}

bool may_be_record(PyObject* object) {
    load_numpy();
    if (PyDict_CheckExact(object)) return starts_with_a_function(object);
    if (PyArray_Check(object)) return is_special(PyArray_DESCR(as_array(object)));
    if (PyArray_DescrCheck(object)) return is_special(as_dtype(object));
    if (PyArray_IsScalar(object, Datetime) || PyArray_IsScalar(object, Timedelta) ||
        PyArray_IsScalar(object, Void))
        return true;
    PyObject* self = PyMethod_Check(object)      ? PyMethod_GET_SELF(object)
                     : PyCFunction_Check(object) ? PyCFunction_GET_SELF(object)
                                                 : object;
    if (self != nullptr && PyModule_CheckExact(self) && self != object) {
        const char* module = PyModule_GetName(self);
        return module != nullptr && std::string_view(module).starts_with("numpy.random");
    }
    return self != nullptr && has_special_type(self);
}

}  // namespace

nb::object record_of(PyObject* object, Call& call) {
    if (PyTuple_Check(object)) {
        if (std::string_view(Py_TYPE(object)->tp_name) != "Record") return {};
        return nb::handle(object).type().is(*record_class) ? nb::borrow(object) : nb::object();
    }
    if (!may_be_record(object)) return {};
    if (!call.locks) call.locks = nb::dict();
    nb::object record = (*adapt)(nb::handle(object), call.locks, call.is_for_gpu);
    return record.is_none() ? nb::object() : record;
}

std::vector<nb::object> python_generators(const Call& call) {
    std::vector<nb::object> generators;
    if (!call.locks) return generators;
    for (const auto [address, lock] : nb::borrow<nb::dict>(call.locks)) {
        if (nb::hasattr(lock, "source")) generators.push_back(lock.attr("source"));
    }
    return generators;
}

// In the order of their addresses, so that two calls cannot wait for each other.
Locking::Locking(const Call& call, bool acquires) : acquires_(acquires) {
    if (!call.locks || nb::len(call.locks) == 0) return;
    const auto addresses = nb::steal<nb::list>(checked(PyDict_Keys(call.locks.ptr())).release());
    PyList_Sort(addresses.ptr());
    try {
        for (const nb::handle address : addresses) {
            const nb::object lock = call.locks[address];
            lock.attr(acquires ? "acquire" : "release")();
            done_.push_back(lock);
        }
    } catch (...) {
        undo();
        throw;
    }
}

Locking::~Locking() {
    if (!done_.empty()) undo();
}

void Locking::undo() noexcept {
    const nb::error_scope pending;
    for (const nb::object& lock : done_) {
        PyObject* result =
            PyObject_CallMethod(lock.ptr(), acquires_ ? "release" : "acquire", nullptr);
        result != nullptr ? Py_DECREF(result) : PyErr_WriteUnraisable(lock.ptr());
    }
}

}  // namespace lanefold::python
