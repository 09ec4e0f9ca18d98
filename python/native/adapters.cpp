#include "adapters.h"

#include <algorithm>

#include "dtypes.h"

namespace lanefold::python {
namespace {

bool has_special_type(PyObject* object) {
    constexpr std::string_view endings[] = {
        "_generator.Generator",     "mtrand.RandomState", "CFuncPtr",
        "_cffi_backend._CDataBase", "_cffi_backend.Lib",  "FFI",
        "cython_function_or_method"};
    for (const PyTypeObject* type = Py_TYPE(object); type != nullptr; type = type->tp_base) {
        if (std::ranges::any_of(endings, [&](std::string_view ending) {
                return std::string_view(type->tp_name).ends_with(ending);
            }))
            return true;
    }
    return false;
}

bool is_special(const PyArray_Descr* dtype) {
    return PyTypeNum_ISDATETIME(dtype->type_num) || PyDataType_HASFIELDS(dtype);
}

bool may_be_record(PyObject* object) {
    load_numpy();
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
        const bool is_record = std::string_view(Py_TYPE(object)->tp_name) == "Record" &&
                               nb::handle(object).type().is(support("Record", "lanefold._records"));
        return is_record ? nb::borrow(object) : nb::object();
    }
    if (!may_be_record(object)) return {};
    if (!call.loans) call.loans = nb::dict();
    nb::object record = support("record_of", "lanefold._adapters")(nb::handle(object), call.loans);
    return record.is_none() ? nb::object() : record;
}

// In the order of their addresses, so that two calls cannot wait for each other.
Lending::Lending(const Call& call, bool lends) : lends_(lends) {
    if (!call.loans || nb::len(call.loans) == 0) return;
    const auto addresses = nb::steal<nb::list>(checked(PyDict_Keys(call.loans.ptr())).release());
    PyList_Sort(addresses.ptr());
    try {
        for (const nb::handle address : addresses) {
            const nb::object loan = call.loans[address];
            loan.attr(lends ? "lend" : "take_back")();
            done_.push_back(loan);
        }
    } catch (...) {
        undo();
        throw;
    }
}

Lending::~Lending() {
    if (!done_.empty()) undo();
}

void Lending::undo() noexcept {
    const nb::error_scope pending;
    for (const nb::object& loan : done_) {
        PyObject* result = PyObject_CallMethod(loan.ptr(), lends_ ? "take_back" : "lend", nullptr);
        result != nullptr ? Py_DECREF(result) : PyErr_WriteUnraisable(loan.ptr());
    }
}

}  // namespace lanefold::python
