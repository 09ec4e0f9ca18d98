// Loops like those of NumPy's gufuncs `inv` and `cholesky_up`, on the LAPACK that it has loaded.
// They work in their output, which must be dense, and invert the factors of a matrix where NumPy
// solves for the identity.
#pragma once

#include <optional>
#include <string_view>

#include "runtime/library/routines.h"

namespace lanefold::runtime {

// For float64 or complex128. Nothing if the loaded `library` lacks the routines.
std::optional<Borrowed> loop_on_lapack(std::string_view gufunc, bool is_complex, void* library,
                                       bool has_wide_ints);

}  // namespace lanefold::runtime
