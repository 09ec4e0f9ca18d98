#include "borrowing.h"

#include <algorithm>

#include "dispatch/call.h"
#include "front/host_versions.h"
#include "marshal/dtypes.h"
#include "runtime/library/lapack.h"
#include "support/os.h"

// This needs arrayobject.h before it.
#define NO_IMPORT_UFUNC
#include <numpy/ufuncobject.h>

namespace lanefold::python {
namespace {

constexpr auto names = std::to_array<std::string_view>(
    {"sort",  "fft",     "ifft",    "rfft_n_even", "rfft_n_odd",  "irfft",
     "eig",   "eigvals", "eigh_lo", "eigh_up",     "eigvalsh_lo", "eigvalsh_up",
     "svd",   "svd_s",   "svd_f",   "qr_r_raw",    "qr_reduced",  "qr_complete",
     "lstsq", "solve",   "inv",     "cholesky_up", "slogdet"});
constexpr auto dtypes = std::to_array<std::string_view>(
    {"int32", "int64", "uint32", "uint64", "float32", "float64", "complex64", "complex128"});
static_assert(names.size() * dtypes.size() <= runtime::most_borrowed);

// NumPy 2.0 has some under two names, for wide and for tall matrices. Both have the same loop.
std::string name_in_numpy(std::string name) {
    if (front::host_versions().numpy > 0) return name;
    if (name.starts_with("svd")) return name.insert(3, "_m");
    return name == "lstsq" || name == "qr_r_raw" ? name + "_m" : name;
}

runtime::Borrowed loop_of(const std::string& name, PyArray_Descr* dtype) {
    runtime::Borrowed loop{.kind = dtype->kind, .bytes = int(PyDataType_ELSIZE(dtype))};
    if (name == "sort") {
        loop.function = reinterpret_cast<void*>(PyDataType_GetArrFuncs(dtype)->sort[NPY_QUICKSORT]);
        return loop;
    }
    if (name == "inv" || name == "cholesky_up") {
        const nb::module_ module = nb::module_::import_("numpy.linalg._umath_linalg");
        void* library = os::loaded_library(nb::str(module.attr("__file__")).c_str());
        const bool has_wide_ints = bool(nb::bool_(nb::getattr(module, "_ilp64", nb::none())));
        const auto own = library == nullptr ? std::nullopt
                                            : runtime::loop_on_lapack(name, dtype->kind == 'c',
                                                                      library, has_wide_ints);
        if (own) return *own;
    }
    const nb::object gufunc =
        support(name_in_numpy(name).c_str(), name.find("fft") != std::string::npos
                                                 ? "numpy.fft._pocketfft_umath"
                                                 : "numpy.linalg._umath_linalg");
    const auto* ufunc = reinterpret_cast<const PyUFuncObject*>(gufunc.ptr());
    for (int k = 0; k < ufunc->ntypes && loop.function == nullptr; ++k) {
        if (ufunc->types[ptrdiff_t{k} * ufunc->nargs] != dtype->type_num) continue;
        loop.function = reinterpret_cast<void*>(ufunc->functions[k]);
        loop.data = ufunc->data != nullptr ? ufunc->data[k] : nullptr;
    }
    return loop;
}

}  // namespace

int borrow_from_numpy(const std::string& name, const std::string& dtype) {
    load_numpy();
    const runtime::Borrowed loop =
        loop_of(name, as_dtype(support("dtype", "numpy")(dtype.c_str())));
    if (loop.function == nullptr)
        throw std::runtime_error("this version of NumPy has no `" + name + "` for " + dtype);
    const auto number =
        static_cast<int>((std::ranges::find(names, name) - names.begin()) * std::ssize(dtypes) +
                         (std::ranges::find(dtypes, dtype) - dtypes.begin()));
    runtime::lend(number, loop);
    return number;
}

}  // namespace lanefold::python
