// NumPy ufuncs whose loops are kernels: see lanefold/_ufuncs.py. A loop is added for each new set
// of dtypes when NumPy asks how to promote it.
#include <algorithm>
#include <cfenv>
#include <vector>

#include "dispatch/call.h"
#include "marshal/dtypes.h"

// These need arrayobject.h before them.
#include <numpy/dtype_api.h>
#include <numpy/ufuncobject.h>

namespace lanefold::python {
namespace {

PyTypeObject* definition_type = nullptr;

PyUFuncObject& as_ufunc(PyObject* object) { return *reinterpret_cast<PyUFuncObject*>(object); }
nb::handle definition_of(PyObject* ufunc) { return as_ufunc(ufunc).obj; }

template <class Body>
int status_of(const Body& body) {
    try {
        return body();
    } catch (nb::python_error& error) {
        error.restore();
        return -1;
    }
}

// An input that is the same for each item comes without the outer axis, unless it is a running
// total.
nb::object operand(const PyArrayMethod_Context& context, int k, char* const* data,
                   const npy_intp* sizes, const npy_intp* strides) {
    const PyUFuncObject& ufunc = as_ufunc(context.caller);
    const bool is_input = k < ufunc.nin;
    const bool is_fixed = is_input && strides[k] == 0 &&
                          std::count(data + ufunc.nin, data + ufunc.nargs, data[k]) == 0;
    std::vector<npy_intp> shape(!is_fixed, sizes[0]);
    std::vector<npy_intp> steps(!is_fixed, strides[k]);
    for (int axis = 0; ufunc.core_enabled != 0 && axis < ufunc.core_num_dims[k]; ++axis) {
        shape.push_back(sizes[1 + ufunc.core_dim_ixs[ufunc.core_offsets[k] + axis]]);
        steps.push_back(strides[ufunc.nargs + ufunc.core_offsets[k] + axis]);
    }
    const bool is_written =
        !is_input || nb::bool_(definition_of(context.caller).attr("written")[k]);
    Py_INCREF(context.descriptors[k]);
    return checked(PyArray_NewFromDescr(&PyArray_Type, context.descriptors[k], int(shape.size()),
                                        shape.data(), steps.data(), data[k],
                                        is_written ? NPY_ARRAY_WRITEABLE : 0, nullptr));
}

int run_loop(PyArrayMethod_Context* context, char* const* data, const npy_intp* sizes,
             const npy_intp* strides, NpyAuxData* /*unused*/) {
    return status_of([&] {
        nb::list operands;
        for (int k = 0; k < as_ufunc(context->caller).nargs; ++k)
            operands.append(operand(*context, k, data, sizes, strides));
        // Lanes that are off may raise flags, of which NumPy would warn if it also casts.
        std::fexcept_t flags{};
        std::fegetexceptflag(&flags, FE_ALL_EXCEPT);
        definition_of(context->caller).attr("loop")(*operands);
        std::fesetexceptflag(&flags, FE_ALL_EXCEPT);
        return 0;
    });
}

int write_identity(PyArrayMethod_Context* context, npy_bool /*is_empty*/, void* initial) {
    return status_of([&] {
        const nb::object identity = definition_of(context->caller).attr("identity");
        if (identity.is_none()) return 0;
        return PyArray_Pack(context->descriptors[0], initial, identity.ptr()) < 0 ? -1 : 1;
    });
}

// For times and records, whose class does not tell their dtype. NumPy does not say how many
// operands there are.
template <size_t count>
NPY_CASTING resolve_dtypes(PyArrayMethodObject_tag* /*method*/, PyArray_DTypeMeta* const* classes,
                           PyArray_Descr* const* given, PyArray_Descr** chosen,
                           npy_intp* /*view_offset*/) {
    return NPY_CASTING(status_of([&] {
        nb::list kinds;
        nb::list dtypes;
        for (size_t k = 0; k < count; ++k) {
            kinds.append(nb::handle(reinterpret_cast<PyObject*>(classes[k]->scalar_type)));
            dtypes.append(given[k] ? nb::handle(reinterpret_cast<PyObject*>(given[k]))
                                   : nb::none());
        }
        const nb::object all = support("resolved_dtypes", "lanefold._ufuncs")(kinds, dtypes);
        for (size_t k = 0; k < count; ++k) chosen[k] = as_dtype(nb::object(all[k]).release());
        return 0;
    }));
}

template <size_t... counts>
void* resolver_among(size_t count, std::index_sequence<counts...> /*unused*/) {
    const std::array all{reinterpret_cast<void*>(resolve_dtypes<counts>)...};
    return count < all.size() ? all[count] : nullptr;
}

void add_loop(PyObject* ufunc, PyArray_DTypeMeta** dtypes) {
    const std::span all(dtypes, as_ufunc(ufunc).nargs);
    const bool are_plain = std::ranges::all_of(all, [](const PyArray_DTypeMeta* dtype) {
        return (dtype->flags & NPY_DT_PARAMETRIC) == 0;
    });
    void* resolver =
        are_plain ? nullptr : resolver_among(all.size(), std::make_index_sequence<9>());
    PyType_Slot slots[] = {
        {NPY_METH_strided_loop, reinterpret_cast<void*>(run_loop)},
        {NPY_METH_get_reduction_initial, reinterpret_cast<void*>(write_identity)},
        {resolver ? NPY_METH_resolve_descriptors : 0, resolver},
        {}};
    const bool is_reorderable = bool(nb::bool_(definition_of(ufunc).attr("is_reorderable")));
    const int flags = NPY_METH_REQUIRES_PYAPI | NPY_METH_NO_FLOATINGPOINT_ERRORS |
                      (is_reorderable ? NPY_METH_IS_REORDERABLE : 0);
    PyArrayMethod_Spec spec{"kernel",       as_ufunc(ufunc).nin,          as_ufunc(ufunc).nout,
                            NPY_NO_CASTING, NPY_ARRAYMETHOD_FLAGS(flags), dtypes,
                            slots};
    if (PyUFunc_AddLoopFromSpec(ufunc, &spec) < 0) throw nb::python_error();
}

int promote(PyObject* ufunc, PyArray_DTypeMeta* const given[], PyArray_DTypeMeta* const demanded[],
            PyArray_DTypeMeta* chosen[]) {
    return status_of([&] {
        const int count = as_ufunc(ufunc).nargs;
        const auto scalar_types = [&](PyArray_DTypeMeta* const* dtypes) {
            nb::list types;
            for (const PyArray_DTypeMeta* dtype : std::span(dtypes, count))
                types.append(dtype && dtype->scalar_type
                                 ? nb::handle(reinterpret_cast<PyObject*>(dtype->scalar_type))
                                 : nb::none());
            return types;
        };
        const nb::object answer = definition_of(ufunc).attr("choose")(
            nb::handle(ufunc), scalar_types(given), scalar_types(demanded));
        for (int k = 0; k < count; ++k) chosen[k] = NPY_DTYPE(as_dtype(answer[0][k]));
        // No Python runs from here on, so no other thread sees a loop noted but not added.
        if (auto known = nb::borrow<nb::set>(answer[1]); !known.contains(answer[0])) {
            add_loop(ufunc, chosen);
            known.add(answer[0]);
        }
        // NumPy looks again only if something has changed, and the inputs tell the loop.
        if (std::equal(chosen, chosen + count, given))
            std::fill(chosen + as_ufunc(ufunc).nin, chosen + count, nullptr);
        for (int k = 0; k < count; ++k) Py_XINCREF(chosen[k]);
        return 0;
    });
}

// The definition holds the texts, which the ufunc only points to.
nb::object make_ufunc(nb::handle definition, int inputs, int outputs, nb::handle name,
                      nb::handle doc, nb::handle layout) {
    load_numpy();
    if (PyUFunc_ImportUFuncAPI() < 0) throw nb::python_error();
    const auto text = [](nb::handle string) {
        return string.is_none() ? nullptr : PyUnicode_AsUTF8(string.ptr());
    };
    nb::object ufunc = checked(
        PyUFunc_FromFuncAndDataAndSignature(nullptr, nullptr, nullptr, 0, inputs, outputs,
                                            PyUFunc_None, text(name), text(doc), 0, text(layout)));
    definition_type =
        reinterpret_cast<PyTypeObject*>(support("Definition", "lanefold._ufuncs").ptr());
    as_ufunc(ufunc.ptr()).obj = definition.inc_ref().ptr();
    if (PyObject_GC_IsTracked(ufunc.ptr()) == 0) PyObject_GC_Track(ufunc.ptr());
    for (const nb::handle place : definition.attr("updated")) {
        const int k = nb::cast<int>(place);
        as_ufunc(ufunc.ptr()).op_flags[k] =
            NPY_ITER_READWRITE | NPY_ITER_UPDATEIFCOPY | NPY_ITER_ALIGNED | NPY_ITER_NO_BROADCAST |
            (k < inputs ? 0 : NPY_ITER_ALLOCATE | NPY_ITER_NO_SUBTYPE);
    }

    nb::list any;
    for (int k = 0; k < inputs + outputs; ++k) any.append(nb::none());
    const nb::object promoter =
        checked(PyCapsule_New(reinterpret_cast<void*>(promote), "numpy._ufunc_promoter", nullptr));
    if (PyUFunc_AddPromoter(ufunc.ptr(), nb::tuple(any).ptr(), promoter.ptr()) < 0)
        throw nb::python_error();
    return ufunc;
}

bool is_ours(PyObject* object) {
    return definition_type != nullptr && Py_IS_TYPE(object, &PyUFunc_Type) &&
           as_ufunc(object).obj != nullptr &&
           PyObject_TypeCheck(as_ufunc(object).obj, definition_type) != 0;
}

const Registration ufunc_registration([](nb::module_& module) {
    module.def("make_ufunc", make_ufunc, nb::arg(), nb::arg(), nb::arg(), nb::arg(),
               nb::arg().none(), nb::arg().none());
    module.def("add_loop", [](nb::handle ufunc, const nb::tuple& dtypes) {
        std::vector<PyArray_DTypeMeta*> classes;
        for (const nb::handle dtype : dtypes) classes.push_back(NPY_DTYPE(as_dtype(dtype)));
        add_loop(ufunc.ptr(), classes.data());
    });
    module.def("definition_of", [](nb::handle ufunc) {
        return is_ours(ufunc.ptr()) ? nb::borrow(definition_of(ufunc.ptr())) : nb::none();
    });
});

}  // namespace

PyObject* function_of_ufunc(PyObject* object) {
    return is_ours(object) ? nb::object(definition_of(object).attr("inlined")).ptr() : nullptr;
}

}  // namespace lanefold::python
