#include "runtime/library/lapack.h"

#include <algorithm>
#include <cfenv>
#include <cmath>
#include <complex>
#include <cstring>
#include <string>
#include <vector>

#include "support/os.h"

namespace lanefold::runtime {
namespace {

// On the little-endian machines that run this, a narrow integer is the start of a wide one.
using Int = int64_t;

struct Routines {
    void (*getrf)(const Int*, const Int*, void*, const Int*, Int*, Int*);
    void (*getri)(const Int*, void*, const Int*, const Int*, void*, const Int*, Int*);
    void (*potrf)(const char*, const Int*, void*, const Int*, Int*, size_t);
};

constexpr Int columns_in_a_block = 64;

// One operand of the gufunc, with the axes in the order that makes the output's rows dense.
struct Matrix {
    const char* first;
    intptr_t row_stride;
    intptr_t stride;

    template <class T>
    void copy_row(Int row, Int begin, Int end, T* to) const {
        const char* from = first + row * row_stride;
        if (stride == sizeof(T))
            return void(std::memcpy(to + begin, from + begin * stride, (end - begin) * stride));
        for (Int k = begin; k < end; ++k) std::memcpy(to + k, from + k * stride, sizeof(T));
    }
};

template <class T>
bool invert(const Routines& lapack, Int n, const Matrix& in, T* out, bool /*is_by_rows*/) {
    for (Int row = 0; row < n; ++row) in.copy_row(row, 0, n, out + row * n);
    std::vector<Int> pivots(n);
    std::vector<T> work(n * columns_in_a_block);
    const Int room = std::ssize(work);
    Int status = 0;
    lapack.getrf(&n, &n, out, &n, pivots.data(), &status);
    if (status == 0) lapack.getri(&n, out, &n, pivots.data(), work.data(), &room, &status);
    if (status != 0) std::fill_n(out, n * n, T(NAN));  // as NumPy's loop does, which `cond` needs
    return status == 0;
}

// To LAPACK an upper triangle by rows is the lower one of the conjugate, whose factor is U^T.
template <class T>
bool factor(const Routines& lapack, Int n, const Matrix& in, T* out, bool is_by_rows) {
    for (Int row = 0; row < n; ++row) {
        T* own = out + row * n;
        std::fill(is_by_rows ? own : own + row, is_by_rows ? own + row : own + n, T());
        in.copy_row(row, is_by_rows ? row : 0, is_by_rows ? n : row + 1, own);
    }
    Int status = 0;
    lapack.potrf(is_by_rows ? "L" : "U", &n, out, &n, &status, 1);
    return status == 0;
}

template <class T, auto work>
void loop(char** addresses, const intptr_t* sizes, const intptr_t* strides, void* data) {
    const bool is_by_rows = strides[5] == sizeof(T);
    bool is_well = true;
    for (intptr_t k = 0; k < sizes[0]; ++k) {
        const Matrix in{addresses[0] + k * strides[0], strides[is_by_rows ? 2 : 3],
                        strides[is_by_rows ? 3 : 2]};
        is_well &= work(*static_cast<const Routines*>(data), sizes[1], in,
                        reinterpret_cast<T*>(addresses[1] + k * strides[1]), is_by_rows);
    }
    is_well ? std::feclearexcept(FE_INVALID) : std::feraiseexcept(FE_INVALID);
}

template <class T>
void* loop_for(std::string_view gufunc) {
    return reinterpret_cast<void*>(gufunc == "inv" ? loop<T, invert<T>> : loop<T, factor<T>>);
}

}  // namespace

std::optional<Borrowed> loop_on_lapack(std::string_view gufunc, bool is_complex, void* library,
                                       bool has_wide_ints) {
    static Routines known[2];
    Routines& own = known[int{is_complex}];
    const auto find = [&]<class Routine>(Routine& routine, const std::string& stem) {
        const std::string name = (is_complex ? "z" : "d") + stem + (has_wide_ints ? "_64_" : "_");
        for (const char* prefix : {"scipy_", ""}) {
            if (routine == nullptr)
                routine =
                    reinterpret_cast<Routine>(os::find_symbol(library, (prefix + name).c_str()));
        }
        return routine != nullptr;
    };
    if (!find(own.getrf, "getrf") || !find(own.getri, "getri") || !find(own.potrf, "potrf"))
        return std::nullopt;
    return is_complex ? Borrowed{loop_for<std::complex<double>>(gufunc), &own, 'c', 16}
                      : Borrowed{loop_for<double>(gufunc), &own, 'f', 8};
}

}  // namespace lanefold::runtime
